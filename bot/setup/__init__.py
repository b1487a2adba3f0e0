"""From a token to a service that stays up: `init`, `service` and `doctor`."""
