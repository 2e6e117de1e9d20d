"""Telegram's sendMessage, getMe and getChat."""

from tests.support.platforms.wire import Refusal

TOKEN = "123456:dummy-telegram-token"
CHAT = "4242"


def get_me(server, request):
    _admit(request)
    return 200, {"ok": True, "result": {"id": 123456, "is_bot": True, "first_name": "Countersign"}}


def get_chat(server, request):
    _admit(request, request.query)
    return 200, {"ok": True, "result": {"id": int(CHAT), "type": "private"}}


def send(server, request):
    _admit(request, request.body)
    text = request.body.get("text") or ""
    _require(text.strip(), 400, "Bad Request: message text is empty")
    _require(_units(text) <= 4096, 400, "Bad Request: message is too long")
    server.messages.append(request.body)
    return 200, {"ok": True, "result": {"message_id": len(server.messages), "text": text}}


def _admit(request, naming_chat=None):
    _require(request.path.startswith(f"/telegram/bot{TOKEN}/"), 401, "Unauthorized")
    if naming_chat is not None:
        _require(str(naming_chat.get("chat_id")) == CHAT, 400, "Bad Request: chat not found")


def _require(holds, status, description):
    if not holds:
        raise Refusal(status, {"ok": False, "error_code": status, "description": description})


def _units(text):
    return len(text.encode("utf-16-le", "surrogatepass")) // 2
