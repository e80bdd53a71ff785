"""The parts that all stateful operators are built from.

An operator maps keys to slots with a `KeyedState`, and attaches parts that hold something for each slot. Freeing,
merging and taking snapshots are then written once, for all of them.
"""

from tailrace.taskmanager.state.bag import Bag
from tailrace.taskmanager.state.keyed import KeyedState
from tailrace.taskmanager.state.lists import Lists
from tailrace.taskmanager.state.ordered import Order, Ordered
from tailrace.taskmanager.state.slots import Numbers, Part, Slots, distinct_slots
from tailrace.taskmanager.state.timers import Timers
from tailrace.taskmanager.state.values import Values

__all__ = [
    "Bag",
    "KeyedState",
    "Lists",
    "Numbers",
    "Order",
    "Ordered",
    "Part",
    "Slots",
    "Timers",
    "Values",
    "distinct_slots",
]
