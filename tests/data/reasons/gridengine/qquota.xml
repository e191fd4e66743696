<?xml version='1.0'?>
<qquota_result xmlns="http://arc.liv.ac.uk/repos/darcs/sge/source/source/dist/util/resources/schemas/qquota/qquota.xsd">
 <qquota_rule name='per_user/1'>
   <users>amara</users>
   <limit resource='slots' limit='15' value='15'/>
 </qquota_rule>
 <qquota_rule name='per_user/1'>
   <users>bodhi</users>
   <limit resource='slots' limit='15' value='5'/>
 </qquota_rule>
</qquota_result>
