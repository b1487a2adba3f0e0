"""What people touch: settings, the chat, the terminal, and the service that wires them."""
