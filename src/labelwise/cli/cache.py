"""`labelwise cache`."""

import argparse


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument(
        "--clear", action="store_true", help="delete the caches; they are rebuilt when needed"
    )
    options = parser.parse_args(arguments)

    from labelwise.data import cache

    sizes = cache.sizes()
    for kind, size in (sizes | {"total": sum(sizes.values())}).items():
        print(f"{kind:<12}{size / 1e6:>10,.1f} MB")
    if options.clear:
        cache.clear()
    print(f"{'Cleared' if options.clear else 'In'} {cache.cache_root()}")
    return 0
