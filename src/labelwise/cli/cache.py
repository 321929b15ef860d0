"""`labelwise cache`."""

import argparse


def main(parser: argparse.ArgumentParser, arguments: list[str]) -> int:
    parser.add_argument(
        "--clear", action="store_true", help="delete what labelwise has cached, and no other file"
    )
    options = parser.parse_args(arguments)

    from labelwise.data import cache, cache_files

    files = {kind: cache_files.own_files(kind) for kind in cache_files.KINDS}
    sizes = {kind: cache_files.size_of(paths) for kind, paths in files.items()}
    for kind, size in (sizes | {"total": sum(sizes.values())}).items():
        print(f"{kind:<12}{size / 1e6:>10,.1f} MB")
    if options.clear:
        cache_files.remove([path for paths in files.values() for path in paths])
    print(f"{'Cleared' if options.clear else 'In'} {cache.cache_root()}")
    return 0
