<?xml version='1.0'?>
<qrstat xmlns:xsd="http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/qrstat/qrstat.xsd">
   <ar_summary>
      <id>1</id>
      <name>maintenance_window</name>
      <owner>root</owner>
      <state>w</state>
      <start_time>2026-12-25T14:33:00</start_time>
      <end_time>2026-12-25T14:43:00</end_time>
      <duration>00:10:00</duration>
      <submission_time>2026-12-25T13:33:21</submission_time>
      <group>root</group>
      <account>sge</account>
      <granted_slots_list>
         <granted_slots  queue_instance="all.q@node01" slots="4"/>
      </granted_slots_list>
      <granted_parallel_environment>
         <parallel_environment>mpi</parallel_environment>
         <slots>4</slots>
      </granted_parallel_environment>
   </ar_summary>
</qrstat>
