"""The old home of PullPage, until repair imports it from conversation."""

from reviewer.action.state.conversation import PullPage

__all__ = ["PullPage"]
