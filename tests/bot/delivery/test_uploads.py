from tests.bot.chat.cast import faults_of
from tests.rig.bot_api import Hang
from tests.rig.machine import wait_for


def test_a_slow_upload_holds_up_no_alert(machine, serve_here):
    machine.action("talk", "echo hello", "share_output = 'file'")
    machine.action("broken", "exit 3")
    serve_here()
    machine.ask("/run talk", "talk-1 completed")
    machine.api.fail("sendDocument", Hang(arrives=False))
    machine.api.press(machine.ask("/log talk", "transcript"), "Whole transcript")
    machine.api.wait_call("sendDocument")
    machine.ask("/run broken", "broken-2 failed")
    assert [call.method for call in machine.api.calls].count("sendDocument") == 1
    assert faults_of(machine) == {}
    machine.api.fix()
    wait_for(lambda: any(message.document == b"hello\n" for message in machine.api.messages))
