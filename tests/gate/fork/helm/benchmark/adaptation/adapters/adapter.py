class Adapter:
    def __init__(self, tokenizer_service):
        self.tokenizer = tokenizer_service.load()
