"""Lists of trades and other movements of cash."""
