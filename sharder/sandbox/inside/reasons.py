"""Why a process failed, where sharder must tell one reason from another."""

OUT_OF_TIME = "ran out of time"
WROTE_TOO_MUCH = "wrote too much"
NOT_ALLOWED = "it needs a kind of file operation that is not allowed"
