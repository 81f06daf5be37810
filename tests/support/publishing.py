"""Makes the nodes of a cluster seem to listen where relays do, so that discovery finds those."""


def publish(elastic, addresses):
    """`addresses(name)` gives the address that the node of that name is to publish."""
    names = {id: node["name"] for id, node in elastic.call("GET", "/_nodes/http")["nodes"].items()}

    def edit(answer):
        for id, node in answer["nodes"].items():
            node["http"]["publish_address"] = addresses(names[id])
    elastic.edit_answer(edit, when=lambda request: request.path == "/_nodes/http")


def address_of(relay):
    return relay.url.partition("//")[2]
