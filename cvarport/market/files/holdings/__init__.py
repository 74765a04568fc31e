"""Statements of holdings, as brokers, custodians and funds write them."""
