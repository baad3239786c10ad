"""What an operator can set, and the limits that are fixed. docs/service.md lists the latter for users."""

from dataclasses import dataclass, field
from pathlib import Path

MIB = 2**20

MAX_BODY_BYTES = 64 * MIB  # one request or frame, as sent and after gzip
MAX_HELD_BYTES = 512 * MIB  # all request bodies that are not yet answered
MAX_BATCH_VALUES = 2**24  # rows times columns
MAX_UNPACKED_BYTES = 256 * MIB  # the columns of one Arrow or Parquet body
MAX_BODY_CHUNKS = 10_000  # its record batches or row groups
MAX_JSON_ROW_BYTES = MIB
MAX_COLUMNS = 512  # the library's limit, for the readers, which do not import it
MAX_SOURCE_COLUMNS = 10_000  # of a body or file, counting those that are ignored
MAX_DENSITY_POINTS = 2**20
MAX_MARGINAL_POINTS = 2**16  # a marginal's look-up adds up all the cells over a point
MAX_GRID_BINS = 2**18
MAX_REPLY_VALUES = 2**20  # of a sample, or a list of cells
MAX_KEPT_ANSWER_BYTES = 64 * MIB  # answers to GET that other viewers may ask for
MAX_OPTIONS_BYTES = MIB
FEWEST_TO_SHOW = 5  # effective points in a cell whose mean and covariance are answered
MAX_EXPLAINED_POINTS = 10_000
MAX_RODEO_POINTS = 10_000
MAX_RODEO_VALUES = 100_000  # points times columns
MAX_RODEO_NAME_CHARACTERS = 2**25  # points times the length of all column names, which each answer may repeat
MAX_RODEO_PATH_SIZE = 2**16  # points times columns, and times columns again if each step moves only one
MAX_RODEO_SECONDS = 60  # of one core, by the library's guess
LIGHT_RODEO_SECONDS = 0.25  # a rodeo that may take longer waits its turn, and runs at low priority
HISTOGRAM_SECONDS = 20  # that the chains get by default
MAX_HISTOGRAM_SECONDS = 60
MAX_HISTOGRAM_LEAVES = 2**20
LEAVES_FOR_ANY_READER = 256  # a read key gets more only while they average FEWEST_TO_SHOW points
MAX_HISTOGRAM_POINTS = 10_000
MAX_KDE_COLUMNS = 2
LEAST_KDE_TOLERANCE = 0.005
MAX_LISTED_LEAVES = 100_000  # as rows or GeoJSON
MAX_LISTED_VALUES = 2**22  # listed leaves times their numbers
MAX_STREAM_MEMORY = 1024 * MIB
MAX_STALL_SECONDS = 60  # between two parts of a body
MAX_NAME_LENGTH = 128
MAX_BATCH_ID_LENGTH = 255


@dataclass(frozen=True)
class Settings:
    """The options of `pavestream serve`."""

    host: str = "127.0.0.1"
    port: int = 8000
    data_dir: Path = Path("pavestream-data")
    allowed_hosts: tuple[str, ...] = ()
    read_keys: tuple[str, ...] = field(default=(), repr=False)
    write_keys: tuple[str, ...] = field(default=(), repr=False)
    key_file: Path | None = None
    max_connections: int = 2048
    log_format: str = "text"
    access_log: bool = False
    max_streams: int = 2000
    max_memory: int | None = None  # MiB
    redis_url: str | None = field(default=None, repr=False)  # may hold a password

    @property
    def has_keys(self) -> bool:
        return bool(self.read_keys or self.write_keys)
