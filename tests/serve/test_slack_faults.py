import asyncio

from tests.serve.recorded import GRAFANA


async def test_a_post_that_fails_in_any_way_arrives_once(slack, serve):
    await serve()
    slack.retry_after = 0
    for fault in ("429", "500", "500-after", "drop-after", "fatal_error"):
        faults = [fault]
        slack.fault = lambda method, faults=faults: faults.pop() if faults and method == "chat.postMessage" else None
        thread = await slack.say(GRAFANA)
        await slack.say("help", thread=thread)  # answered only when the first is finished
        await slack.reply_with("Then, in the thread", thread)
        assert len(slack.said(thread)) == 2, fault


async def test_a_socket_that_is_dropped_with_or_without_warning_is_replaced(slack, serve):
    await serve()
    for drop in (lambda socket: socket.send_json({"type": "disconnect", "reason": "warning"}), lambda s: s.close()):
        (old,) = slack.sockets
        await drop(old)
        await slack.until(lambda old=old: slack.sockets and old not in slack.sockets)
        await slack.replies(await slack.say(GRAFANA))


async def test_a_busy_channel_takes_its_messages_in_turn(slack, serve):
    await serve()
    slack.retry_after, refusals = 0, ["429"] * 7
    slack.fault = lambda method: refusals.pop() if refusals and method == "chat.postMessage" else None
    threads = await asyncio.gather(*(slack.say("help", user=f"U0USER{n}") for n in range(3)))
    assert [len(await slack.replies(thread)) for thread in threads] == [1] * 3
    assert slack.calls["conversations.replies"] == 0  # a 429 leaves no doubt


async def test_a_file_that_cannot_be_uploaded_does_not_hold_up_the_thread(slack, serve):
    await serve()
    slack.fault = lambda method: "500" if method.startswith("files.") else None
    thread = await slack.say(GRAFANA)
    await slack.say("full report", thread=thread)
    await slack.reply_with("could not attach", thread)
