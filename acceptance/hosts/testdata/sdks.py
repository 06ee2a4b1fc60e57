"""Streams from a model with each vendor's SDK, set up by the environment, and prints each route's pieces as JSON."""

import json
import sys

import anthropic
import openai

model, talk = sys.argv[1], [{"role": "user", "content": "What is the capital of France?"}]
gpt, claude = openai.OpenAI(max_retries=0), anthropic.Anthropic(max_retries=0)

chunks = gpt.chat.completions.create(model=model, messages=talk, max_completion_tokens=24, temperature=0, stream=True)
pieces = {"chat": [chunk.choices[0].delta.content for chunk in chunks if chunk.choices[0].delta.content]}
with gpt.responses.stream(model=model, input=talk, max_output_tokens=24, temperature=0) as events:
    pieces["responses"] = [event.delta for event in events if event.type == "response.output_text.delta"]
    assert events.get_final_response().output_text == "".join(pieces["responses"])
with claude.messages.stream(model=model, messages=talk, max_tokens=24, extra_body={"temperature": 0}) as events:
    pieces["messages"] = list(events.text_stream)
    assert events.get_final_message().usage.output_tokens > 0

for client in (gpt, claude):
    assert model in [listed.id for listed in client.models.list()]
try:
    claude.messages.create(model="nobody/none", messages=talk, max_tokens=1)
    sys.exit("an unknown model has answered")
except anthropic.NotFoundError:
    json.dump(pieces, sys.stdout)
