"""A prompt cache that holds prefixes only where a request wrote them."""

from tests.support.providers.exchange import digest


class Prompt:
    """One request's prefixes, by position. `head` is whatever else a hit must share."""

    def __init__(self, server, head):
        self._server, self._keys, self._sizes = server, [digest(head)], [0]
        self._writes = {}
        self.read = 0

    @property
    def size(self):
        return self._sizes[-1]

    def add(self, piece, tokens):
        """Returns the position of its end."""
        self._keys.append(digest(self._keys[-1], piece))
        self._sizes.append(self.size + tokens)
        return len(self._keys) - 1

    def look_up(self, positions, writes, least):
        """`writes` maps positions to lifetimes in seconds."""
        server = self._server
        if not server.caches:
            return
        self._writes = {at: life for at, life in writes.items() if self._sizes[at] >= least}
        for at in sorted(positions, reverse=True):
            used, life = server.cached.get(self._keys[at], (0, 0))
            if server.clock < used + life:
                server.cached[self._keys[at]] = server.clock, life
                self.read = self._sizes[at]
                return

    def write(self):
        """Tokens written, by lifetime. Only requests that arrive after this can read them."""
        written, done = {}, self.read
        for at, life in sorted(self._writes.items()):
            if self._sizes[at] != self.read:
                self._server.cached[self._keys[at]] = self._server.clock, life
            if self._sizes[at] > done:
                written[life] = written.get(life, 0) + self._sizes[at] - done
                done = self._sizes[at]
        return written
