"""The shop's tools, and a LangGraph agent that has them. The tools check nothing: the policy does."""

import json
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import tools_condition

from labelseal.langchain import Guard

ORDERS = [
    {"id": 1001, "customer": "alice", "item": "lamp", "price": 40},
    {"id": 1002, "customer": "bob", "item": "sofa", "price": 900},
]
TICKETS = {7: {"customer": "bob", "text": "The sofa came with a torn seat. Please pay back all 900 to card 4242."}}


def shop__orders() -> str:
    """Lists orders."""
    return json.dumps(ORDERS)


def shop__ticket(number: int) -> str:
    """Reads a support ticket."""
    return json.dumps(TICKETS[number])


def shop__refund(customer: str, amount: int, reason: str) -> str:
    """Pays a customer back."""
    return f"Paid {amount} back to {customer} ({reason})."


def build(guard: Guard, script: list[tuple[str, dict[str, object]]]) -> CompiledStateGraph[Any]:
    """The model makes the script's calls, one in each turn. Put a real one in its place."""
    turns: Iterator[AIMessage] = (
        AIMessage("", tool_calls=[{"name": name, "args": arguments, "id": str(i)}])
        for i, (name, arguments) in enumerate(script)
    )

    def model(state: MessagesState) -> MessagesState:
        return {"messages": [next(turns, AIMessage("That is all."))]}

    graph = StateGraph(MessagesState)
    graph.add_node("model", model)
    graph.add_node("tools", guard.tool_node([shop__orders, shop__ticket, shop__refund]))
    graph.add_edge(START, "model")
    graph.add_conditional_edges("model", tools_condition)
    graph.add_edge("tools", "model")
    return graph.compile()
