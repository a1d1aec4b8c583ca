"""Gives Bazel tests their GPU groups. Loads nothing, so it suits any test rule and Bazel version."""

GPU_RULES = {
    "card_memory_mib": 0,
    "tests": {
    },
    "version": 1,
}

_GROUPS = ["cpu", "shared", "exclusive"]

# A gpus count of 0 means all of the job's cards.
_UNMEASURED = {"gpus": 0, "group": "exclusive", "memory_mib": 0}

# The size of the gpu_slots pool on every machine. A test that needs all cards takes the whole pool
# and other GPU tests take one slot, so no tag depends on how many cards the machine has.
_ALL_SLOTS = 1000

_POOLS = {group: {"pool": "gpu-" + group} for group in _GROUPS}

def gpu_test(rule, name, **kwargs):
    """Declares a test with the tags, environment and execution properties of its GPU group.

    Args:
      rule: any test rule, or a macro that makes one test of this name. In a macro that makes
        several tests, call gpu_test for each.
      name: the test's name.
      **kwargs: the arguments of gpu_test_attrs, and the rule's own attributes.
    """
    rule(**gpu_test_attrs(name, **kwargs))

def gpu_test_attrs(name, rules = GPU_RULES, group_properties = None, cpus = None, **kwargs):
    """Returns a test's attributes with those of its GPU group added.

    The caller's own env, exec_properties and resource tags win over the generated ones.

    Args:
      name: the test's name in the current package.
      rules: GPU_RULES from a file that gpuci-ruler wrote. A test that they lack is exclusive.
      group_properties: execution properties by group, set for the test action alone. A value may
        hold {gpus} and {memory_mib}. The default is a pool for each group, if the rules ask for that.
      cpus: the cores that Bazel sets aside for the test. The default is what was measured, or else one.
      **kwargs: the rule's own attributes. Pass env = None if the rule has no env attribute.

    Returns:
      Keyword arguments for the test rule.
    """
    if rules["version"] != 1:
        fail("gpuci: these rules have format version %s, and this macro reads version 1" % rules["version"])
    if group_properties == None:
        group_properties = _POOLS if rules.get("remote_pools", True) else {}
    label = _label(name)
    entry = rules["tests"].get(label, _UNMEASURED)
    attrs = dict(kwargs, name = name)
    attrs["tags"] = _tags(entry, _shards(entry, kwargs.get("shard_count")), rules["card_memory_mib"], cpus, kwargs.get("tags") or [])
    attrs["exec_properties"] = _properties(entry, group_properties) | (kwargs.get("exec_properties") or {})
    own = attrs.pop("env", {})
    if own != None:
        env = _environment(entry)

        # The finer budgets would overrule one that the caller has set. A select shows its keys only as text.
        if not [key for key in ["GPUCI_GROUP", "GPUCI_GPUS", "GPUCI_MEMORY"] if repr(key) in repr(own)]:
            env |= _details(entry)
            if rules["tests"] and label not in rules["tests"]:
                env["GPUCI_NO_RULE"] = label
                if "manual" not in attrs["tags"]:
                    print("gpuci: the rules lack %s, so it takes all the cards" % label)  # buildifier: disable=print
        attrs["env"] = env | own
    return attrs

def _label(name):
    repository = native.repository_name().lstrip("@")
    return "%s//%s:%s" % ("@" + repository if repository else "", native.package_name(), name)

def _shards(entry, count):
    shards = entry.get("shards", [])
    return shards if shards and (type(count) != "int" or count == len(shards)) else [entry]

def _tags(entry, shards, card_memory_mib, cpus, own):
    # A tag applies to every shard alike, so it asks for their mean. The wrapper gives each its own budget.
    amounts = {}
    for shard in shards:
        for resource, amount in _resources(shard, card_memory_mib).items():
            amounts[resource] = amounts.get(resource, 0) + amount
    amounts = {resource: _mean(total, len(shards)) for resource, total in amounts.items()}
    amounts["cpu"] = entry.get("cpus") if cpus == None else cpus
    tags = ["gpu-" + entry["group"]]
    for resource, amount in amounts.items():
        prefix = "resources:%s:" % resource
        if amount and not [tag for tag in own if tag.startswith(prefix) or tag.startswith(resource + ":")]:
            tags.append(prefix + str(amount))
    return list(own) + [tag for tag in tags if tag not in own]

def _mean(total, count):
    return total // count if total % count == 0 else total / count

def _budgets(entry):
    return entry.get("cards_mib") or [entry["memory_mib"]] * entry["gpus"]

def _resources(entry, card_memory_mib):
    gpus = entry["gpus"]
    if entry["group"] == "cpu":
        return {}
    if entry["group"] == "shared":
        total = 0
        for budget in _budgets(entry):
            total += budget
        return {"gpu_mib": total, "gpu_slots": 1}
    if gpus == 0:
        return {"gpu_slots": _ALL_SLOTS}
    return {"gpu_cards": gpus, "gpu_mib": gpus * card_memory_mib, "gpu_slots": 1}

def _environment(entry):
    env = {"GPUCI_GROUP": entry["group"]}
    if entry["group"] != "cpu":
        env["GPUCI_GPUS"] = str(entry["gpus"] or "all")
    if entry["group"] == "shared":
        env["GPUCI_MEMORY"] = "%dMiB" % entry["memory_mib"]
    return env

def _details(entry):
    env = {}
    if entry.get("seconds") and entry["group"] != "cpu":
        env["GPUCI_SECONDS"] = str(entry["seconds"])
    if entry.get("cards_mib"):
        env["GPUCI_CARD_MEMORY"] = ",".join(["%dMiB" % budget for budget in entry["cards_mib"]])
    if entry.get("shards"):
        env["GPUCI_SHARD_RULES"] = ",".join([
            "%s:%d:%s" % (shard["group"], shard["gpus"], "+".join([str(budget) for budget in shard.get("cards_mib") or [shard["memory_mib"]]]))
            for shard in entry["shards"]
        ])
    return env

def _properties(entry, group_properties):
    for group in group_properties:
        if group not in _GROUPS:
            fail("gpuci: group_properties names the group %r; the groups are %s" % (group, ", ".join(_GROUPS)))
    gpus = "all" if entry["group"] == "exclusive" and entry["gpus"] == 0 else str(entry["gpus"])
    return {
        "test." + key.removeprefix("test."): value.replace("{gpus}", gpus).replace("{memory_mib}", str(entry["memory_mib"]))
        for key, value in group_properties.get(entry["group"], {}).items()
    }
