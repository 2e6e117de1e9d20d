"""Telegram's sendMessage."""

from tests.support.platforms.wire import Refusal

TOKEN = "123456:dummy-telegram-token"
CHAT = "4242"


def send(server, request):
    text = request.body.get("text") or ""
    faults = [
        (401, "Unauthorized", request.path != f"/telegram/bot{TOKEN}/sendMessage"),
        (400, "Bad Request: chat not found", str(request.body.get("chat_id")) != CHAT),
        (400, "Bad Request: message text is empty", not text.strip()),
        (400, "Bad Request: message is too long", _units(text) > 4096),
    ]
    for status, description, applies in faults:
        if applies:
            raise Refusal(status, {"ok": False, "error_code": status, "description": description})
    server.messages.append(request.body)
    return 200, {"ok": True, "result": {"message_id": len(server.messages), "text": text}}


def _units(text):
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
