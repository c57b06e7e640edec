"""The entry point of a worker process."""

from bapl.parallel.worker import serve

if __name__ == "__main__":
    serve()
