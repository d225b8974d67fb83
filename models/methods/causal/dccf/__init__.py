"""DCCF: front-door adjustment with the item's features as the mediator."""
