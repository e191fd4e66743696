<?xml version='1.0'?>
<job_info  xmlns:xsd="http://arc.liv.ac.uk/repos/darcs/sge/source/dist/util/resources/schemas/qstat/qstat.xsd">
  <queue_info>
    <Queue-List>
      <name>urgent.q@node01</name>
      <qtype>BI</qtype>
      <slots_used>0</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>2</slots_total>
      <load_avg>0.52295</load_avg>
      <arch>lx-amd64</arch>
    </Queue-List>
    <Queue-List>
      <name>short.q@node01</name>
      <qtype>BIP</qtype>
      <slots_used>0</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>2</slots_total>
      <load_avg>0.52295</load_avg>
      <arch>lx-amd64</arch>
    </Queue-List>
    <Queue-List>
      <name>short.q@node02</name>
      <qtype>BIP</qtype>
      <slots_used>0</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>2</slots_total>
      <load_avg>0.52295</load_avg>
      <arch>lx-amd64</arch>
    </Queue-List>
    <Queue-List>
      <name>short.q@node03</name>
      <qtype>BIP</qtype>
      <slots_used>0</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>2</slots_total>
      <load_avg>0.52295</load_avg>
      <arch>lx-amd64</arch>
    </Queue-List>
    <Queue-List>
      <name>all.q@node01</name>
      <qtype>BIP</qtype>
      <slots_used>4</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>4</slots_total>
      <load_avg>0.52295</load_avg>
      <arch>lx-amd64</arch>
      <job_list state="running">
        <JB_job_number>1</JB_job_number>
        <JAT_prio>6.01403</JAT_prio>
        <JAT_ntix>1.00000</JAT_ntix>
        <JB_nppri>0.50000</JB_nppri>
        <JB_nurg>0.02806</JB_nurg>
        <JB_priority>0</JB_priority>
        <JB_name>sleep</JB_name>
        <JB_owner>amara</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-29T16:16:56</JAT_start_time>
        <slots>4</slots>
        <full_job_name>sleep</full_job_name>
        <requested_pe name="mpi">15</requested_pe>
        <granted_pe name="mpi">15</granted_pe>
        <hard_request name="h_rt" resource_contribution="0.000000">600</hard_request>
        <def_hard_request name="h_vmem">256M</def_hard_request>
        <hard_req_queue>all.q</hard_req_queue>
        <binding>NONE</binding>
      </job_list>
    </Queue-List>
    <Queue-List>
      <name>all.q@node02</name>
      <qtype>BIP</qtype>
      <slots_used>8</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>8</slots_total>
      <load_avg>0.52295</load_avg>
      <arch>lx-amd64</arch>
      <job_list state="running">
        <JB_job_number>1</JB_job_number>
        <JAT_prio>6.01403</JAT_prio>
        <JAT_ntix>1.00000</JAT_ntix>
        <JB_nppri>0.50000</JB_nppri>
        <JB_nurg>0.02806</JB_nurg>
        <JB_priority>0</JB_priority>
        <JB_name>sleep</JB_name>
        <JB_owner>amara</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-29T16:16:56</JAT_start_time>
        <slots>3</slots>
        <full_job_name>sleep</full_job_name>
        <requested_pe name="mpi">15</requested_pe>
        <granted_pe name="mpi">15</granted_pe>
        <hard_request name="h_rt" resource_contribution="0.000000">600</hard_request>
        <def_hard_request name="h_vmem">256M</def_hard_request>
        <hard_req_queue>all.q</hard_req_queue>
        <binding>NONE</binding>
      </job_list>
      <job_list state="running">
        <JB_job_number>2</JB_job_number>
        <JAT_prio>6.00401</JAT_prio>
        <JAT_ntix>1.00000</JAT_ntix>
        <JB_nppri>0.50000</JB_nppri>
        <JB_nurg>0.00802</JB_nurg>
        <JB_priority>0</JB_priority>
        <JB_name>sleep</JB_name>
        <JB_owner>bodhi</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-29T16:16:55</JAT_start_time>
        <slots>5</slots>
        <full_job_name>sleep</full_job_name>
        <requested_pe name="mpi">5</requested_pe>
        <granted_pe name="mpi">5</granted_pe>
        <hard_request name="h_rt" resource_contribution="0.000000">600</hard_request>
        <def_hard_request name="h_vmem">256M</def_hard_request>
        <hard_req_queue>all.q</hard_req_queue>
        <binding>NONE</binding>
      </job_list>
    </Queue-List>
    <Queue-List>
      <name>all.q@node03</name>
      <qtype>BIP</qtype>
      <slots_used>8</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>8</slots_total>
      <load_avg>0.52295</load_avg>
      <arch>lx-amd64</arch>
      <job_list state="running">
        <JB_job_number>1</JB_job_number>
        <JAT_prio>6.01403</JAT_prio>
        <JAT_ntix>1.00000</JAT_ntix>
        <JB_nppri>0.50000</JB_nppri>
        <JB_nurg>0.02806</JB_nurg>
        <JB_priority>0</JB_priority>
        <JB_name>sleep</JB_name>
        <JB_owner>amara</JB_owner>
        <state>r</state>
        <JAT_start_time>2026-12-29T16:16:56</JAT_start_time>
        <slots>8</slots>
        <full_job_name>sleep</full_job_name>
        <requested_pe name="mpi">15</requested_pe>
        <granted_pe name="mpi">15</granted_pe>
        <hard_request name="h_rt" resource_contribution="0.000000">600</hard_request>
        <def_hard_request name="h_vmem">256M</def_hard_request>
        <hard_req_queue>all.q</hard_req_queue>
        <binding>NONE</binding>
      </job_list>
    </Queue-List>
    <Queue-List>
      <name>gpu.q@node02</name>
      <qtype>BI</qtype>
      <slots_used>0</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>2</slots_total>
      <load_avg>0.52295</load_avg>
      <arch>lx-amd64</arch>
    </Queue-List>
    <Queue-List>
      <name>gpu.q@node03</name>
      <qtype>BI</qtype>
      <slots_used>0</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>2</slots_total>
      <load_avg>0.52295</load_avg>
      <arch>lx-amd64</arch>
    </Queue-List>
    <Queue-List>
      <name>low.q@node01</name>
      <qtype>BI</qtype>
      <slots_used>0</slots_used>
      <slots_resv>0</slots_resv>
      <slots_total>2</slots_total>
      <load_avg>0.52295</load_avg>
      <arch>lx-amd64</arch>
    </Queue-List>
  </queue_info>
  <job_info>
    <job_list state="pending">
      <JB_job_number>8</JB_job_number>
      <JAT_prio>6.00000</JAT_prio>
      <JAT_ntix>0.50000</JAT_ntix>
      <JB_nppri>0.50000</JB_nppri>
      <JB_nurg>1.00000</JB_nurg>
      <JB_priority>0</JB_priority>
      <JB_name>sleep</JB_name>
      <JB_owner>emeka</JB_owner>
      <state>qw</state>
      <JB_submission_time>2026-12-29T16:16:57</JB_submission_time>
      <slots>500</slots>
      <full_job_name>sleep</full_job_name>
      <requested_pe name="mpi">500</requested_pe>
      <hard_req_queue>all.q</hard_req_queue>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>6</JB_job_number>
      <JAT_prio>5.50301</JAT_prio>
      <JAT_ntix>0.50000</JAT_ntix>
      <JB_nppri>0.50000</JB_nppri>
      <JB_nurg>0.00601</JB_nurg>
      <JB_priority>0</JB_priority>
      <JB_name>sleep</JB_name>
      <JB_owner>dalia</JB_owner>
      <state>qw</state>
      <JB_submission_time>2026-12-29T16:16:57</JB_submission_time>
      <slots>4</slots>
      <full_job_name>sleep</full_job_name>
      <requested_pe name="smp">4</requested_pe>
      <hard_request name="h_rt" resource_contribution="0.000000">100</hard_request>
      <hard_req_queue>all.q</hard_req_queue>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>7</JB_job_number>
      <JAT_prio>5.10301</JAT_prio>
      <JAT_ntix>0.10000</JAT_ntix>
      <JB_nppri>0.50000</JB_nppri>
      <JB_nurg>0.00601</JB_nurg>
      <JB_priority>0</JB_priority>
      <JB_name>sleep</JB_name>
      <JB_owner>dalia</JB_owner>
      <state>qw</state>
      <JB_submission_time>2026-12-29T16:16:57</JB_submission_time>
      <slots>4</slots>
      <full_job_name>sleep</full_job_name>
      <requested_pe name="smp">4</requested_pe>
      <hard_request name="h_rt" resource_contribution="0.000000">100</hard_request>
      <hard_req_queue>all.q</hard_req_queue>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>3</JB_job_number>
      <JAT_prio>5.03125</JAT_prio>
      <JAT_ntix>0.03125</JAT_ntix>
      <JB_nppri>0.50000</JB_nppri>
      <JB_nurg>0.00000</JB_nurg>
      <JB_priority>0</JB_priority>
      <JB_name>sleep</JB_name>
      <JB_owner>amara</JB_owner>
      <state>qw</state>
      <JB_submission_time>2026-12-29T16:16:56</JB_submission_time>
      <slots>1</slots>
      <full_job_name>sleep</full_job_name>
      <hard_request name="h_rt" resource_contribution="0.000000">60</hard_request>
      <hard_req_queue>gpu.q</hard_req_queue>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>9</JB_job_number>
      <JAT_prio>5.00100</JAT_prio>
      <JAT_ntix>0.00100</JAT_ntix>
      <JB_nppri>0.50000</JB_nppri>
      <JB_nurg>0.00000</JB_nurg>
      <JB_priority>0</JB_priority>
      <JB_name>sleep</JB_name>
      <JB_owner>emeka</JB_owner>
      <state>qw</state>
      <JB_submission_time>2026-12-29T16:16:57</JB_submission_time>
      <slots>1</slots>
      <full_job_name>sleep</full_job_name>
      <hard_request name="h_rt" resource_contribution="0.000000">100000</hard_request>
      <hard_req_queue>short.q</hard_req_queue>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>4</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JAT_ntix>0.00000</JAT_ntix>
      <JB_nppri>0.00000</JB_nppri>
      <JB_nurg>0.00000</JB_nurg>
      <JB_priority>0</JB_priority>
      <JB_name>sleep</JB_name>
      <JB_owner>corin</JB_owner>
      <state>hqw</state>
      <JB_submission_time>2026-12-29T16:16:56</JB_submission_time>
      <slots>1</slots>
      <full_job_name>sleep</full_job_name>
      <predecessor_jobs_req>1</predecessor_jobs_req>
      <predecessor_jobs>1</predecessor_jobs>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>5</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JAT_ntix>0.00000</JAT_ntix>
      <JB_nppri>0.00000</JB_nppri>
      <JB_nurg>0.00000</JB_nurg>
      <JB_priority>0</JB_priority>
      <JB_name>sleep</JB_name>
      <JB_owner>corin</JB_owner>
      <state>hqw</state>
      <JB_submission_time>2026-12-29T16:16:57</JB_submission_time>
      <slots>1</slots>
      <full_job_name>sleep</full_job_name>
      <binding>NONE</binding>
    </job_list>
    <job_list state="pending">
      <JB_job_number>10</JB_job_number>
      <JAT_prio>0.00000</JAT_prio>
      <JAT_ntix>0.00000</JAT_ntix>
      <JB_nppri>0.00000</JB_nppri>
      <JB_nurg>0.00000</JB_nurg>
      <JB_priority>0</JB_priority>
      <JB_name>sleep</JB_name>
      <JB_owner>freya</JB_owner>
      <state>qw</state>
      <JB_submission_time>2026-12-29T16:16:57</JB_submission_time>
      <slots>1</slots>
      <full_job_name>sleep</full_job_name>
      <binding>NONE</binding>
    </job_list>
  </job_info>
</job_info>
