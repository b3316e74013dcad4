class Result(dict):
    def __init__(self, d, s, v):
        super().__init__(d)
