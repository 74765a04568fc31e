"""From prices to returns. Nothing is ever filled, and every decision is recorded."""
