"""The web app: its server, its pages and its client. The routes are public; the Python names are not."""

TOKEN_VARIABLE = "PHOTOLODE_TOKEN"
TILES = "https://tile.openstreetmap.org/{z}/{x}/{y}.png"
MAX_UPLOAD = 256_000_000  # bytes
MAX_HITS = 10_000
