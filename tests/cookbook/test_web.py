from tests.rig import backups


def test_a_broken_release_is_rolled_back_from_its_alert_even_after_a_retry(owner, machine, web):
    address = {"https://{stage}.example.com": f"{web.url}/www/{{stage}}/current"}
    owner.follow("A deploy with rollback", address)
    page = f"curl -fsS {web.url}/www/production/current/index.html"

    def deploy(*expected):
        question = machine.ask("/run deploy production", "production")
        return machine.tap(question, question.buttons[0]["text"], *expected)

    assert f"deployed {web.url}/www/production" in deploy("✅").text
    owner.sh("echo broken > site/index.html; rm site/health")
    deploy("❌", "404")
    alert = deploy("❌", "404")
    assert owner.sh(page) == "broken\n"

    [label] = [button["text"] for button in alert.buttons if "rollback" in button["text"]]
    question = machine.tap(alert, label, "rollback production")
    machine.tap(question, question.buttons[0]["text"], "✅", "rollback")
    assert owner.sh(page) == "one\n"
    assert not any("Yes" in str(message.buttons) for message in owner.news())


def test_a_deploy_whose_id_comes_again_on_a_new_machine_spares_the_live_release(
    owner, machine, web
):
    address = {"https://{stage}.example.com": f"{web.url}/www/{{stage}}/current"}
    owner.follow("A deploy with rollback", address)
    backups.SAVED.take(machine)
    first = machine.json("run", "deploy", "production", "--yes", "--wait")
    backups.forget(machine)
    backups.SAVED.put_back(machine)
    owner.sh("echo two > site/index.html")
    second = machine.json("run", "deploy", "production", "--yes", "--wait")
    assert (second["run_id"], second["state"]) == (first["run_id"], "completed")
    assert owner.sh("cd www/production; cat previous/index.html current/index.html") == "one\ntwo\n"


def test_a_blip_is_silent_and_an_outage_rings_once(owner, web):
    owner.follow("A flaky check", {"https://www.example.com": f"{web.url}/site", "20s": "0.2s"})
    web.failures = 2
    assert owner.its_time_comes("site-up", runs=3)[-1]["state"] == "completed"
    assert owner.news() == []

    web.failures = 6
    for _ in range(2):
        owner.its_time_comes("site-up", runs=3)
    [alert] = owner.news()
    assert ("503" in alert.text, alert.silent) == (True, False)

    owner.its_time_comes("site-up")
    [all_clear] = owner.news()
    assert "recovered" in all_clear.text
