"""SIGHUP, and flows into several clusters."""
import copy

import pytest

from support.verifying import verify


def reload(escrow, said="reloaded the config"):
    before = escrow.log.count(said)
    escrow.reload()
    escrow.wait_until(lambda: escrow.log.count(said) > before, what=said)


def add_flow(escrow, kafka, name, **settings):
    flow = copy.deepcopy(escrow.flow) | {"name": name} | settings
    flow["kafka"]["group"] = f"{kafka.group}-{name}"
    escrow.config["flows"].append(flow)
    return flow


def states(escrow):
    return {flow["name"]: flow["state"] for flow in escrow.status()["flows"]}


def test_flows_come_change_and_go_while_another_runs_on(kafka, elastic, escrow):
    kafka.produce("a")
    escrow.start()
    elastic.wait_for("a")
    members = kafka.members()
    other = add_flow(escrow, kafka, "other", index=elastic.index + "-2")
    reload(escrow)
    elastic.wait_for("a", index=other["index"])

    other["filters"] = [{"set": {"field": "new", "value": 1}}]
    reload(escrow)
    escrow.wait_for_log("flow other: stopping")
    kafka.produce("b")
    elastic.wait_for("b", index=other["index"])
    assert elastic.get("b", index=other["index"])["new"] == 1
    assert verify(escrow) == []

    escrow.config["flows"].pop()
    reload(escrow)
    escrow.wait_until(lambda: not kafka.members(other["kafka"]["group"]))
    kafka.produce("c")
    elastic.wait_for("c")
    assert (elastic.ids(other["index"]), states(escrow)) == (["a", "b"], {"main": "running"})
    assert kafka.members() == members and "flow main: stopping" not in escrow.log


def test_an_edited_pipeline_file_restarts_its_flow_and_loses_nothing(kafka, elastic, escrow):
    def write(value):
        escrow.write("p.json", '{"processors": [{"set": {"field": "v", "value": %d}}]}' % value)
    write(1)
    escrow.flow["filters"] = "p.json"
    escrow.start()
    gate = elastic.delay_answer()
    kafka.produce("a")
    gate.wait()
    write(2)
    reload(escrow)
    kafka.produce("b")
    gate.release()
    escrow.wait_for(acked=2, pending=0)
    assert {id: doc["v"] for id, doc in elastic.docs().items()} == {"a": 1, "b": 2}


@pytest.mark.parametrize("edit, said", [
    ({"filters": [{"no_such": {}}]}, "no_such"),
    ({"id_prefix": "x"}, "`id_prefix` has changed"),
    ({"cluster": "absent"}, "none of that name"),
    ({"ledger": {"dir": "elsewhere"}}, "only a restart"),
])
def test_a_bad_config_leaves_the_old_one_running(edit, said, kafka, elastic, escrow):
    kafka.produce("a")
    escrow.start()
    escrow.wait_for(acked=1)
    (escrow.config if "ledger" in edit else escrow.flow).update(edit)
    reload(escrow, "keeping the old config")
    kafka.produce("b")
    elastic.wait_for("b")
    assert said in escrow.log


@pytest.fixture
def second(kafka, elastic, escrow):
    """Another cluster with an index of the same name, which the relay keeps under another."""
    node, ours = elastic.add_node(), elastic.index.encode()
    theirs = ours + b"-next"

    def rename(request, forward):
        request = copy.copy(request)
        request.target = request.target.replace(ours.decode(), theirs.decode())
        request.body = request.body.replace(ours, theirs)
        response = forward(request)
        response.body = response.body.replace(theirs, ours)
        return response
    node.intercept(rename, when=lambda request: True)
    escrow.config["clusters"] = {"next": {"urls": [node.url]}}
    add_flow(escrow, kafka, "next", cluster="next")
    return node


def test_one_clusters_outage_does_not_stop_the_other(second, kafka, elastic, escrow):
    kafka.produce("a", "b")
    escrow.start()
    escrow.wait_for(acked=4)
    second.go_down()
    kafka.send_all([("a", None), ("c", {})])
    escrow.wait_for(acked=6, pending=2)
    assert escrow.show("a")["op"] == "delete"
    assert escrow.show("a", f"next:{elastic.index}")["state"] == "pending"
    second.come_back()
    escrow.wait_for(acked=8, pending=0)
    assert elastic.docs() == elastic.docs(elastic.index + "-next")

    elastic.delete("b", index=elastic.index + "-next")
    assert verify(escrow) == []
    assert "missing\tb" in escrow.run("verify", "next", "--repair").stdout
    assert elastic.ids(elastic.index + "-next") == ["b", "c"]


def test_a_flow_keeps_its_acks_when_its_cluster_becomes_the_only_one(second, kafka, escrow):
    kafka.produce("a", "b")
    escrow.run("check", "--connect")
    escrow.run_once()
    escrow.config["elastic"] = escrow.config.pop("clusters")["next"]
    del escrow.config["flows"][0], escrow.flow["cluster"]
    kafka.produce("c")
    escrow.run_once()
    assert escrow.run("verify", "--json").json()["checked"] == 3
    assert escrow.show("c")["flow"] == "next"
