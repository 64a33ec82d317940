-- collection.db. `PRAGMA user_version` holds the format's version.
-- A path is TEXT, or a BLOB of its bytes where those are not UTF-8.

CREATE TABLE settings (
    name TEXT PRIMARY KEY,
    value TEXT NOT NULL  -- JSON
);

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
    features INTEGER NOT NULL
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

-- The array files that are live. Any other file in arrays/ or cache/ is left over, and is removed.
CREATE TABLE arrays (
    name TEXT PRIMARY KEY,  -- relative to the collection
    kind TEXT NOT NULL,
    size INTEGER NOT NULL,
    checksum INTEGER NOT NULL,
    meta TEXT NOT NULL  -- JSON
);

CREATE TABLE landmarks (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    iconic INTEGER REFERENCES photos (id) ON DELETE SET NULL
);

CREATE TABLE landmark_photos (
    photo INTEGER PRIMARY KEY REFERENCES photos (id) ON DELETE CASCADE,
    landmark INTEGER NOT NULL REFERENCES landmarks (id) ON DELETE CASCADE
);
CREATE INDEX photos_by_landmark ON landmark_photos (landmark);
