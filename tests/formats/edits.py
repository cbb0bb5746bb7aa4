"""Applies a manifest's commits by docs/formats.md alone, to plain dicts."""

from copy import deepcopy


def latest(frames):
    manifest = next(frames)
    for commit in frames:
        for edit in commit.pop("edits"):
            apply(manifest, edit.pop("edit"), edit)
        manifest.update(commit)
    return manifest


def apply(manifest, kind, edit):
    tables = manifest["tables"]
    table = tables[edit.pop("table")] if isinstance(edit.get("table"), str) else None
    if "start" in edit:
        at = [region["start"] for region in table["regions"]].index(edit["start"])
    match kind:
        case "SetLogs" | "SetNamespaces":
            manifest.update(edit)
        case "SpliceStore":
            stores = table["regions"][at]["stores"]
            files = stores[edit["family"]]["files"]
            files[edit["at"] : edit["at"] + edit["count"]] = edit["store"]["files"]
            stores[edit["family"]] = edit["store"] | {"files": files}
        case "SpliceRegions":
            table["regions"][at : at + edit["count"]] = edit["regions"]
        case "PutMobs":
            table["mobs"].update({mob["number"]: mob for mob in edit["mobs"]})
        case "DropMobs":
            table["mobs"] = {n: mob for n, mob in table["mobs"].items() if n not in edit["numbers"]}
        case "MoveMob":
            for each in [*tables.values(), *(s["table"] for s in manifest["snapshots"].values())]:
                if edit["mob"]["number"] in each["mobs"]:
                    each["mobs"][edit["mob"]["number"]] = edit["mob"]
        case "PutTable":
            tables[edit["table"]["name"]] = edit["table"]
        case "AlterTable":
            tables[edit["name"]] = tables.pop(table["name"]) | edit
            empty = {"files": [], "flushed": 0, "typical_flush": 0}
            for region in table["regions"]:
                ids = [family["id"] for family in edit["families"].values()]
                region["stores"] = {n: region["stores"].get(n, deepcopy(empty)) for n in ids}
        case "DropTable":
            del tables[table["name"]]
        case "PutSnapshot":
            manifest["snapshots"][edit["name"]] = edit["snapshot"]
        case "DropSnapshot":
            del manifest["snapshots"][edit["name"]]
        case "ChangeClaims":
            objects = manifest["claims"].get("objects", {}) | edit["claims"].get("objects", {})
            kept = {url: when for url, when in objects.items() if url not in edit["forgotten"]}
            manifest["claims"] = edit["claims"] | {"objects": kept}
        case _:
            raise AssertionError(kind)
