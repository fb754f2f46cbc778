"""Tables of error and range coverage."""

import statistics
from collections import defaultdict

_OWN_APIS = ("claude", "gemini", "gpt", "nova")


def group_of(sample, family):
    """The row of the accuracy table: a provider's own API, or a family on all other hosts."""
    return sample.format if family in _OWN_APIS and not sample.host else f"hosted {family}"


def by_group(observation):
    return [group_of(observation.sample, observation.family)]


def hosts_of(sample, family):
    is_hosted = group_of(sample, family) != sample.format
    return [f"{family} on {sample.host or sample.platform}"] if is_hosted else []


def by_host(observation):
    return hosts_of(observation.sample, observation.family)


def with_totals(observation):
    """The row's group, the total of the providers' own APIs, and Bedrock's two families apart."""
    (group,), is_own = by_group(observation), not by_host(observation)
    parts = [f"{group}, {observation.family}"] if group == "bedrock-converse" else []
    return [group, *parts, *["all of the providers' own APIs"] * is_own]


def grouped(predictions, keys):
    groups = defaultdict(list)
    for prediction in predictions:
        for key in keys(prediction.observation):
            groups[key].append(prediction)
    return dict(sorted(groups.items()))


def summary(predictions):
    errors = sorted(100 * each.error for each in predictions)
    return {
        "rows": len(errors),
        "mean": statistics.mean(errors),
        "median": statistics.median(errors),
        "p95": errors[int(len(errors) * 0.95)],
        "close": 100
        * statistics.mean(abs(each.tokens - each.truth) <= max(4, each.truth / 20) for each in predictions),
        "in range": 100 * statistics.mean(each.low <= each.truth <= each.high for each in predictions),
        "above": 100 * statistics.mean(each.truth > each.high for each in predictions),
        "narrow": 100
        * statistics.mean(each.high - each.low <= max(4, each.tokens / 10) for each in predictions),
        "width": 100
        * statistics.median((each.high - each.low) / max(each.tokens, 1) for each in predictions),
    }


def print_table(title, groups):
    """`close` is within 5% or 4 tokens, and `narrow` a range of at most 10% or 4. `width` is the median."""
    names = ("mean", "median", "p95", "close", "in range", "above", "narrow", "width")
    print(f"\n{title:40}  rows", *(f"{name + '%':>9}" for name in names))
    for group, predictions in groups.items():
        figures = summary(predictions)
        print(f"{group:40} {figures['rows']:5}", *(f"{figures[name]:9.2f}" for name in names))


def print_worst(predictions, how_many):
    for each in sorted(predictions, key=lambda each: -each.error)[:how_many]:
        sample = each.observation.sample
        counts = f"{each.tokens} ({each.low}-{each.high}) for {each.truth}"
        print(
            f"{each.error:6.1%} {counts:28} {sample.row.get('id')} {sample.model_id} {sample.host} "
            f"{each.observation.project}",
            *each.observation.tags,
        )


def plot(predictions, path):
    """Each request's error against its size, a panel for each format."""
    from matplotlib.figure import Figure

    limit = 50
    groups = grouped(predictions, lambda each: {each.sample.format}.intersection(by_group(each)))
    figure = Figure(figsize=(2.4 * len(groups), 3), layout="constrained")
    panels = figure.subplots(ncols=len(groups), sharex=True, sharey=True, squeeze=False)[0]
    for panel, (name, group) in zip(panels, groups.items(), strict=True):
        errors = [max(-limit, min(limit, 100 * (each.tokens / each.truth - 1))) for each in group]
        colours = ["#1f6feb" if each.low <= each.truth <= each.high else "#d1242f" for each in group]
        panel.axhspan(-5, 5, color="#eaeef2")
        panel.scatter([each.truth for each in group], errors, s=7, c=colours, alpha=0.5, linewidths=0)
        panel.set(title=name, xscale="log", xlabel="reported tokens")
    panels[0].set(ylabel=f"error %, clipped at ±{limit}")
    figure.savefig(path, dpi=110)
