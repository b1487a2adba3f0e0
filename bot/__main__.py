"""The entry point of `runvigil`."""

import atexit
import gc


def main() -> None:
    # What importing builds lives to the end, so to search it for garbage is a waste of time.
    gc.disable()
    from bot.terminal import main as cli

    gc.freeze()
    gc.enable()
    atexit.register(gc.freeze)
    cli.main()


if __name__ == "__main__":
    main()
