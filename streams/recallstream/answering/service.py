"""All that a worker needs to answer the kinds of request in its roles."""

from typing import Any

from recallstream.answering.answerer import Answerer
from recallstream.answering.context import Context
from recallstream.answering.mirror import Mirror
from recallstream.answering.predictions import PredictionQuestion
from recallstream.answering.question import Question
from recallstream.answering.recalls import RecallQuestion
from recallstream.events.kinds import RequestKind
from recallstream.settings import Settings

type Questions = dict[RequestKind, Question[Any, Any, Any]]


def questions_of(settings: Settings) -> Questions:
    """Raises `RecallstreamError` if the settings name a method or weight that isn't one."""
    return {each.kind: each for each in (RecallQuestion(settings), PredictionQuestion(settings))}


class Answering:
    """A worker that only ingests has no mirror and no answerers."""

    def __init__(self, context: Context, questions: Questions) -> None:
        self.context = context
        wanted = [each for kind, each in questions.items() if kind.role in context.settings.role]
        self.mirror = mirror = Mirror(context, wanted) if wanted else None
        self.answerers = {each.kind: Answerer(context, mirror, each) for each in wanted if mirror}

    async def when_loaded(self, kind: RequestKind) -> Answerer:
        """An agent that joined its group sooner would take partitions from ready workers."""
        answerer = self.answerers[kind]
        await answerer.mirror.is_loaded.wait()
        return answerer
