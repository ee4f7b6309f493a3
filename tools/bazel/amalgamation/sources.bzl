"""Finds the C sources and headers of a library and of all that it depends on."""

SourcesInfo = provider(doc = "What a library is compiled from.", fields = {"files": "A depset."})

_EDGES = ["deps", "modules"]

def _sources_aspect_impl(_target, ctx):
    own = [
        source
        for name in ["srcs", "hdrs", "textual_hdrs"]
        for source in getattr(ctx.rule.files, name, [])
        if source.extension in ["c", "h"]
    ]
    inherited = [
        dep[SourcesInfo].files
        for edge in _EDGES
        for dep in getattr(ctx.rule.attr, edge, [])
        if SourcesInfo in dep
    ]
    return [SourcesInfo(files = depset(own, transitive = inherited, order = "postorder"))]

sources_aspect = aspect(implementation = _sources_aspect_impl, attr_aspects = _EDGES)
