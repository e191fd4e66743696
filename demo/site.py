"""The invented cluster: its hosts, queues, people and scheduler settings."""

from dataclasses import dataclass

MINUTE = 60
HOUR = 3600
DAY = 86400
GIB = 2**30

CLUSTER_NAME = "tern"
MASTER_HOST = "tern-master"
ADMINISTRATOR = "root"

SCHEDULE_INTERVAL = 5 * MINUTE
DURATION_OFFSET = 60
DEFAULT_DURATION = 4 * HOUR
MAX_RESERVATION = 6
HALFTIME_HOURS = 168
COMPENSATION_FACTOR = 5
SHARE_TICKETS = 100_000
SHARELOG_INTERVAL = 6 * HOUR
LICENSES = 4


@dataclass(frozen=True)
class Host:
    name: str
    slots: int
    memory_gib: int
    gpus: int = 0
    gpu_type: str | None = None


@dataclass(frozen=True)
class Queue:
    """A cluster queue. Each instance offers all of its host's slots, so queues overlap."""

    name: str
    host_group: str
    hosts: tuple[Host, ...]
    parallel_environment: str


@dataclass(frozen=True)
class Project:
    name: str
    department: str
    shares: int


@dataclass(frozen=True)
class User:
    """`padding` is the time limit that this user asks for, as a multiple of the time a job usually takes."""

    name: str
    project: Project
    shares: int
    padding: float


STANDARD_HOSTS = tuple(Host(f"node{number:02}", 32, 128) for number in range(1, 23))
LARGE_HOSTS = tuple(Host(f"node{number:02}", 64, 256) for number in range(23, 27))
GPU_HOSTS = tuple(Host(f"gpu{number:02}", 32, 256, 4, "l40s" if number <= 2 else "a100") for number in range(1, 5))
HOSTS = STANDARD_HOSTS + LARGE_HOSTS + GPU_HOSTS

# Hosts stand in the order in which a queue fills them. Small jobs and MPI jobs begin at opposite ends, which keeps
# whole hosts free.
ALL_Q = Queue("all.q", "@compute", LARGE_HOSTS + STANDARD_HOSTS[::-1], "smp")
MPI_Q = Queue("mpi.q", "@fabric", STANDARD_HOSTS, "mpi")
GPU_Q = Queue("gpu.q", "@gpu", GPU_HOSTS, "smp")
QUEUES = (ALL_Q, MPI_Q, GPU_Q)
MPI_SLOTS_PER_HOST = 32

GENOMICS = Project("genomics", "biology", 10)
FLUIDS = Project("fluids", "engineering", 23)
MATERIALS = Project("materials", "chemistry", 23)
VISION = Project("vision", "informatics", 10)
CLIMATE = Project("climate", "geoscience", 34)
PROJECTS = (GENOMICS, FLUIDS, MATERIALS, VISION, CLIMATE)

USERS = {
    user.name: user
    for user in (
        User("mrivera", GENOMICS, 10, 1.8),
        User("okeller", GENOMICS, 10, 2.2),
        User("tnguyen", GENOMICS, 10, 5.0),
        User("hbakker", GENOMICS, 10, 2.0),
        User("dokafor", FLUIDS, 20, 1.3),
        User("pbrandt", FLUIDS, 10, 1.6),
        User("lmoreau", FLUIDS, 10, 2.5),
        User("ychen", MATERIALS, 20, 1.4),
        User("rpatel", MATERIALS, 10, 1.8),
        User("nsilva", MATERIALS, 10, 3.0),
        User("ekowalski", VISION, 10, 1.5),
        User("sabadi", VISION, 10, 2.4),
        User("asato", CLIMATE, 20, 1.25),
        User("jlindqvist", CLIMATE, 15, 1.5),
        User("fhaddad", CLIMATE, 5, 2.5),
    )
}


def members(project: Project) -> list[User]:
    return [user for user in USERS.values() if user.project is project]


def queues_on(host: Host) -> list[Queue]:
    return [queue for queue in QUEUES if host in queue.hosts]
