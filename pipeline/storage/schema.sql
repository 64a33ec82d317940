-- collection.db in format 1; migrations.py has the steps from there. `PRAGMA user_version` holds the format.
-- A path is TEXT, or a BLOB of its bytes where those are not UTF-8.

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL  -- JSON
);

-- One row. Each commit draws a new `own`, and notes that of collection.copy. safecopy.py says why.
CREATE TABLE stamps (
    own TEXT NOT NULL,
    copied TEXT
);
INSERT INTO stamps VALUES (lower(hex(randomblob(16))), NULL);

CREATE TABLE roots (
    id INTEGER PRIMARY KEY,
    path TEXT NOT NULL UNIQUE  -- absolute
);

-- One row for each distinct content. A photo that no file shows is not searched.
CREATE TABLE photos (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    sha256 TEXT NOT NULL UNIQUE,
    width INTEGER NOT NULL,  -- as displayed
    height INTEGER NOT NULL,
    features INTEGER NOT NULL,
    taken TEXT,  -- ISO 8601, by the camera's clock; with its offset from UTC where EXIF has one
    camera TEXT,
    latitude REAL,  -- degrees north
    longitude REAL  -- degrees east
);

CREATE TABLE files (
    root INTEGER NOT NULL REFERENCES roots (id),
    path TEXT NOT NULL,  -- relative to the root
    size INTEGER,
    mtime_ns INTEGER,  -- NULL where reading failed, so that the next run tries again
    photo INTEGER REFERENCES photos (id),
    reason TEXT,  -- why the file was skipped
    PRIMARY KEY (root, path),
    CHECK ((photo IS NULL) != (reason IS NULL))
);
CREATE INDEX files_by_photo ON files (photo);

-- The array files that are live. Any other .bin file right in arrays/ or cache/ is left over, and is removed.
CREATE TABLE arrays (
    name TEXT PRIMARY KEY,  -- relative to the collection
    kind TEXT NOT NULL,
    size INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    meta TEXT NOT NULL  -- JSON
);

CREATE TABLE landmarks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT,  -- the user's
    dormant INTEGER NOT NULL DEFAULT 0  -- 1: named, but the last mining did not find it
);

-- As last mined. A photo is in at most one landmark, and a dormant landmark has none.
CREATE TABLE landmark_photos (
    photo INTEGER NOT NULL REFERENCES photos (id) ON DELETE CASCADE,
    landmark INTEGER NOT NULL REFERENCES landmarks (id) ON DELETE CASCADE,
    rank INTEGER NOT NULL,  -- from 0, the iconic photo
    view INTEGER NOT NULL,  -- equal for the photos of one view
    PRIMARY KEY (photo, landmark)
);
CREATE INDEX photos_by_landmark ON landmark_photos (landmark);
