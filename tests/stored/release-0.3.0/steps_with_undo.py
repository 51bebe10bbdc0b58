def split_prompt(request):
    if "prompt" in request:
        request["lines"] = request.pop("prompt").split("\n")
    return request


def join_prompt(request):
    if "lines" in request:
        request["prompt"] = "\n".join(request.pop("lines"))
    return request


def cut_text(token):
    return token | {"text": token["text"][:1]}
