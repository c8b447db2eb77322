"""The one line that each chat request leaves in the log: figures and names, and none of its words."""

import logging

from sayable_server.chat.exchange import Exchange
from sayable_server.wire import Json

log = logging.getLogger(__name__)


def log_request(exchange: Exchange) -> None:
    level = logging.WARNING if exchange.outcome == "failed" else logging.INFO
    if log.isEnabledFor(level):
        log.log(level, "Chat request %s.", exchange.outcome, extra={"fields": _fields(exchange)})


def _fields(exchange: Exchange) -> Json:
    fields: Json = {
        "model": exchange.route.model,
        "version": exchange.route.version,
        "outcome": exchange.outcome,
        "seconds": round(exchange.seconds, 3),
    }
    if exchange.error is not None:
        fields |= {"status": exchange.error.status, "code": exchange.error.code}
    if waits := [reply.first_sentence_at for reply in exchange.speech if reply.first_sentence_at is not None]:
        fields["first_sentence_seconds"] = round(min(waits) - exchange.started_at, 3)
    if scores := [reply.scores()[0] for reply in exchange.scored]:
        fields["words"] = sum(score.words for score in scores)
        fields["raw_list"] = any(score.has_list for score in scores)
    return fields
