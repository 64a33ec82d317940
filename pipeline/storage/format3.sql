-- What the user has said. Nothing can rebuild these rows, and only an undo removes one.
CREATE TABLE corrections (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    made TEXT NOT NULL,  -- ISO 8601 in UTC, to the microsecond. The latest wins.
    summary TEXT NOT NULL,  -- in words, as things stood then
    newest INTEGER NOT NULL  -- the highest id that a photo had then
);

CREATE TABLE corrected_photos (
    correction INTEGER NOT NULL REFERENCES corrections (id) ON DELETE CASCADE,
    sha256 TEXT NOT NULL,
    side INTEGER NOT NULL,  -- corrections.py says what each kind has on which side
    PRIMARY KEY (correction, sha256)
) WITHOUT ROWID;
CREATE INDEX corrected_photos_by_content ON corrected_photos (sha256);

CREATE TABLE accepted_positions (
    correction INTEGER NOT NULL REFERENCES corrections (id) ON DELETE CASCADE,
    sha256 TEXT NOT NULL,
    latitude REAL NOT NULL,  -- degrees north
    longitude REAL NOT NULL,  -- degrees east
    uncertainty REAL NOT NULL,  -- metres
    source TEXT NOT NULL,  -- of the proposal
    PRIMARY KEY (sha256, correction)
) WITHOUT ROWID;
CREATE INDEX accepted_positions_by_correction ON accepted_positions (correction);

-- What an undo gives back to the photos of a side.
CREATE TABLE corrected_landmarks (
    correction INTEGER NOT NULL REFERENCES corrections (id) ON DELETE CASCADE,
    side INTEGER NOT NULL,
    landmark INTEGER,  -- the id that they had; NULL if the correction was imported
    name TEXT,  -- the one that the correction has taken from them
    PRIMARY KEY (correction, side)
);

-- Corrected photos that have left, with what their pictures are known by in other files, as in named_photos.
CREATE TABLE departed_photos (
    sha256 TEXT NOT NULL UNIQUE,
    layout BLOB,
    vector BLOB
);

-- What the last mining found before the names and corrections had their say.
CREATE TABLE mined_photos (
    photo INTEGER PRIMARY KEY REFERENCES photos (id) ON DELETE CASCADE,
    cluster INTEGER NOT NULL,
    rank INTEGER NOT NULL,  -- these two as in landmark_photos
    view INTEGER NOT NULL
);
INSERT OR IGNORE INTO mined_photos SELECT photo, landmark, rank, view FROM landmark_photos;

-- Where photos.taken came from, and so which clock it is on:
--   'exif', 'xmp' (embedded), 'sidecar': the local time where the photo was taken, as the camera or the user set it.
--   'takeout': UTC, which it says by its +00:00.
--   'name': a day alone, such as 2019-03-12. XMP may give just a day too. That is no moment.
-- NULL without a date, and in a row that has yet to be looked at, whose values are EXIF's.
ALTER TABLE photos ADD COLUMN taken_origin TEXT;
-- Where photos.latitude and photos.longitude came from: 'exif', 'xmp', 'sidecar' or 'takeout'. NULL as above.
ALTER TABLE photos ADD COLUMN position_origin TEXT;
-- 1 to 5 stars, or -1 for a rejected photo. NULL if it is unrated.
ALTER TABLE photos ADD COLUMN rating INTEGER;

-- A photo of an earlier format has no row until `index` has read its file.
CREATE TABLE photo_tags (
    photo INTEGER PRIMARY KEY REFERENCES photos (id) ON DELETE CASCADE,
    statements TEXT NOT NULL,  -- JSON: what its own bytes, its sidecars and its files' names say
    settled INTEGER NOT NULL,  -- 1: `photos` has the outcome of those
    words TEXT  -- its title, caption and keywords, for search
);

-- What `export xmp` has ever written from this collection. It takes back nothing else.
CREATE TABLE exported_names (name TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE TABLE exported_positions (
    sha256 TEXT NOT NULL,
    latitude REAL NOT NULL,
    longitude REAL NOT NULL,
    PRIMARY KEY (sha256, latitude, longitude)
) WITHOUT ROWID;

-- A video's key frames are rows of `photos`. The first stands for the video: it has the file's SHA-256, date,
-- camera and position, and `files` names it. The others have none of those.
CREATE TABLE frames (
    photo INTEGER PRIMARY KEY REFERENCES photos (id) ON DELETE CASCADE,
    video INTEGER NOT NULL REFERENCES photos (id) ON DELETE CASCADE,  -- its video's first frame
    second REAL NOT NULL  -- from the video's start
);
CREATE INDEX frames_by_video ON frames (video);
CREATE TABLE videos (
    photo INTEGER PRIMARY KEY REFERENCES photos (id) ON DELETE CASCADE,  -- its first frame
    seconds REAL NOT NULL,
    container TEXT NOT NULL,  -- these two as FFmpeg names them
    codec TEXT NOT NULL
);

-- When a spare photo is moved away, the kept one succeeds it in landmarks, names and corrections.
-- These are the rows which that took away or added, so that an undo can reverse it.
CREATE TABLE moved_rows (
    spare TEXT NOT NULL,  -- these two are SHA-256
    kept TEXT NOT NULL,
    stamp TEXT NOT NULL,  -- of the mining, the names and the corrections then
    source TEXT NOT NULL,  -- the row's table
    role TEXT NOT NULL,  -- 'own': the spare photo had it; 'lent': the kept one got it; 'displaced': that had it
    cells TEXT NOT NULL  -- JSON, without the column that names the photo
);
CREATE INDEX moved_rows_by_spare ON moved_rows (spare);

-- The files that a run has hashed, until it ends and `files` has them. The next one goes on from here.
CREATE TABLE hashed_files (
    path BLOB PRIMARY KEY,  -- absolute
    size INTEGER,
    mtime_ns INTEGER,
    sha256 TEXT NOT NULL
) WITHOUT ROWID;

-- Earlier formats skipped sidecars and videos. Without a time, the next run looks at those files again.
UPDATE files SET mtime_ns = NULL WHERE photo IS NULL;
