"""What the ranks settle before planning: their settings, and the sources' checkpoint."""

import collections
from collections.abc import Mapping

from restitch.cache import digest
from restitch.command import Json, to_json
from restitch.errors import Error, name_ranks
from restitch.pieces import Checkpoint
from restitch.team import Team, pack, unpack


def odd_ones_out(values: Mapping[int, object]) -> tuple[list[int], int]:
    """The ranks that differ from most, and one of those; in a tie, the lowest rank counts."""
    texts = {rank: to_json(values[rank]) for rank in sorted(values)}
    usual = collections.Counter(texts.values()).most_common(1)[0][0]
    witness = next(rank for rank, text in texts.items() if text == usual)
    return [rank for rank, text in texts.items() if text != usual], witness


def agreed(what: str, values: Mapping[int, object]) -> None:
    odd, witness = odd_ones_out(values)
    if odd:
        raise Error(
            f"{name_ranks(odd)} gave {what} {to_json(values[odd[0]])}, "
            f"but rank {witness} gave {to_json(values[witness])}",
            tuple(odd),
        )


def merge_settings(given: list[Json]) -> Json:
    """Any rank may give a setting, and those that do must agree."""
    merged = {key: value for settings in given for key, value in settings.items()}
    for key in merged:
        agreed(key, {rank: own[key] for rank, own in enumerate(given) if key in own})
    return merged


def share_checkpoint(team: Team, own: Checkpoint, meshes: Mapping[str, str]) -> Checkpoint:
    """All tensors that any rank knows of. Most ranks know the same, so only one of them tells."""
    data = pack(own)
    told = team.meet("describe its source", [digest(data), meshes])
    tellers = {name: rank for rank, (name, _) in reversed(list(enumerate(told)))}
    if team.rank in tellers.values():
        team.post(f"checkpoint {digest(data)}", data)
    team.meet("share its tensors' names")
    known: dict[str, Checkpoint] = {}
    for name in sorted(tellers, key=tellers.__getitem__):
        forms = unpack(team.take(f"checkpoint {name}"))
        known[name] = {tensor: (tuple(shape), dtype) for tensor, (shape, dtype) in forms.items()}
    merged: Checkpoint = {}
    for checkpoint in known.values():
        for tensor, form in checkpoint.items():
            if merged.setdefault(tensor, form)[0] == form[0]:
                continue
            holders = {rank: known[name] for rank, (name, _) in enumerate(told)}
            shapes = {rank: held[tensor][0] for rank, held in holders.items() if tensor in held}
            odd, witness = odd_ones_out(shapes)
            raise Error(
                f"{name_ranks(odd)} has another model: tensor '{tensor}' is "
                f"{list(shapes[odd[0]])} there, and {list(shapes[witness])} on rank {witness}",
                tuple(odd),
            )
    for mesh in dict.fromkeys(mesh for _, of_rank in told for mesh in of_rank):
        on_it = {rank: of_rank[mesh] for rank, (_, of_rank) in enumerate(told) if mesh in of_rank}
        odd, witness = odd_ones_out(on_it)
        if odd:
            differ = known[told[odd[0]][0]].keys() ^ known[told[witness][0]].keys()
            raise Error(
                f"{name_ranks(odd)} has another model than rank {witness}, whose mesh it shares"
                + (f": only one of them has '{min(differ)}'" if differ else ""),
                tuple(odd),
            )
    return merged
