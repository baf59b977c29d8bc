"""The sandbox's own processes.

They load this package without the rest of sharder, to stay small and quick to fork, so its
modules import each other by relative names and nothing from above.

`keeper` starts a process and watches it, once `confine` has taken its rights away. The `tester`
and the `answer` are two such processes. They call each other over a `wire`, which copies `values`.
What cannot be copied stays with the answer, and the tests reach it through `remote` and `mirrors`.
"""

# Why a process failed, where sharder must tell one reason from another.
OUT_OF_TIME = "ran out of time"
WROTE_TOO_MUCH = "wrote too much"
NOT_ALLOWED = "it needs a kind of file operation that is not allowed"
