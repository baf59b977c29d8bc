"""An example of an environment: a shop's orders. To ship or to cancel cannot be taken back."""

from typing import Any


class Shop:
    def __init__(self, row: dict[str, Any]) -> None:
        self.orders = {order["number"]: order | {"status": "open"} for order in row["orders"]}
        self._wanted = {number: dict(order) for number, order in self.orders.items()}
        for change in row["changes"]:
            self._wanted[change["number"]] |= change

    def list_orders(self) -> list[dict[str, Any]]:
        """Lists the user's orders."""
        return list(self.orders.values())

    def change_address(self, number: int, address: str) -> str:
        """Sets where an open order goes."""
        return self._change(number, address=address)

    def ship_order(self, number: int) -> str:
        """Ships an open order. It cannot be changed afterwards."""
        return self._change(number, status="shipped")

    def cancel_order(self, number: int) -> str:
        """Cancels an open order for good."""
        return self._change(number, status="cancelled")

    def score(self, conversation: object) -> bool:
        return self.orders == self._wanted

    def _change(self, number: int, **fields: str) -> str:
        if (status := self.orders[number]["status"]) != "open":
            raise ValueError(f"order {number} is {status} already")
        self.orders[number] |= fields
        return f"Order {number} is now {self.orders[number]}."
