"""import-linter holds the layers. This holds the modules within them."""

import grimp
import networkx as nx

# Methods such as `model.save()`, which import the module that does their work when they are called.
CONVENIENCES = [
    ("netuq.model.base", "netuq.formats.registry"),
    ("netuq.model.base", "netuq.formats.sbml.inputs"),
    ("netuq.model.base", "netuq.formats.sbml.tellurium"),
]


def test_no_modules_import_each_other_in_a_circle():
    package = grimp.build_graph("netuq", exclude_type_checking_imports=True, cache_dir=None)
    imports = nx.DiGraph({name: package.find_modules_directly_imported_by(name) for name in package.modules})
    for edge in CONVENIENCES:
        imports.remove_edge(*edge)
    assert [sorted(group) for group in nx.strongly_connected_components(imports) if len(group) > 1] == []
