-- Format 1. What readers and models say is append-only: each row names its action, and undo appends a retraction.
-- Ids that models and UIDs remember are AUTOINCREMENT, so that a removed patient's are never given to another.

CREATE TABLE workspace (key TEXT NOT NULL);
INSERT INTO workspace VALUES (hex(randomblob(16)));

CREATE TABLE patients (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    external_id TEXT NOT NULL,
    name TEXT NOT NULL,
    birth_date TEXT NOT NULL,
    sex TEXT NOT NULL,
    fold INTEGER NOT NULL
);
CREATE INDEX patients_by_external_id ON patients (external_id);

CREATE TABLE studies (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    key TEXT NOT NULL UNIQUE,
    patient_id INTEGER NOT NULL REFERENCES patients,
    imported_patient_id INTEGER NOT NULL REFERENCES patients,
    uid TEXT NOT NULL,
    task TEXT NOT NULL,
    date TEXT NOT NULL,
    description TEXT NOT NULL,
    age_years REAL,
    site TEXT NOT NULL,
    synthetic INTEGER NOT NULL
);
CREATE INDEX studies_by_patient ON studies (patient_id);
CREATE INDEX studies_by_uid ON studies (uid);

CREATE TABLE series (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    study_id INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    digest TEXT NOT NULL,
    summary TEXT NOT NULL,
    refusals TEXT NOT NULL,
    source TEXT NOT NULL,
    UNIQUE (study_id, digest)
);
CREATE INDEX series_by_digest ON series (digest);

CREATE TABLE actions (
    id INTEGER PRIMARY KEY,
    patient_id INTEGER REFERENCES patients,
    reader TEXT NOT NULL,
    time TEXT NOT NULL,
    description TEXT NOT NULL,
    undoable INTEGER NOT NULL,
    retracts INTEGER UNIQUE REFERENCES actions
);
CREATE INDEX actions_by_patient ON actions (patient_id);
CREATE VIEW live_actions AS
    SELECT * FROM actions a WHERE NOT EXISTS (SELECT 1 FROM actions undo WHERE undo.retracts = a.id);

CREATE TABLE findings (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    series_id INTEGER NOT NULL REFERENCES series ON DELETE CASCADE,
    cohort_id TEXT,
    cohort_columns TEXT
);
CREATE INDEX findings_by_series ON findings (series_id);

-- A finding shows its latest live outline. One with no measurements says that the finding was deleted.
CREATE TABLE outlines (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    finding_id INTEGER NOT NULL REFERENCES findings ON DELETE CASCADE,
    action_id INTEGER NOT NULL REFERENCES actions,
    centre TEXT,
    image_number INTEGER,
    measurements TEXT
);
CREATE INDEX outlines_by_finding ON outlines (finding_id);

CREATE TABLE samples (
    outline_id INTEGER PRIMARY KEY REFERENCES outlines ON DELETE CASCADE,
    content BLOB NOT NULL
);

-- The card of every model that has scored here, so that its cut-offs outlive its weights.
CREATE TABLE models (
    version TEXT PRIMARY KEY,
    card TEXT NOT NULL
);

CREATE TABLE activations (
    id INTEGER PRIMARY KEY,
    action_id INTEGER NOT NULL REFERENCES actions,
    task TEXT NOT NULL,
    version TEXT NOT NULL,
    rollback INTEGER NOT NULL,
    rescored INTEGER NOT NULL
);

CREATE TABLE scores (
    id INTEGER PRIMARY KEY,
    outline_id INTEGER NOT NULL REFERENCES outlines ON DELETE CASCADE,
    model_version TEXT NOT NULL REFERENCES models,
    value REAL,
    explanation TEXT NOT NULL
);
CREATE INDEX scores_by_outline ON scores (outline_id);

CREATE TABLE labels (
    id INTEGER PRIMARY KEY,
    finding_id INTEGER NOT NULL REFERENCES findings ON DELETE CASCADE,
    outline_id INTEGER NOT NULL REFERENCES outlines ON DELETE CASCADE,
    action_id INTEGER NOT NULL REFERENCES actions,
    verdict TEXT NOT NULL,
    kind TEXT NOT NULL,
    blind INTEGER NOT NULL,
    imported INTEGER NOT NULL
);
CREATE INDEX labels_by_finding ON labels (finding_id);
CREATE INDEX labels_by_outline ON labels (outline_id);

CREATE TABLE calls_seen (
    finding_id INTEGER NOT NULL REFERENCES findings ON DELETE CASCADE,
    reader TEXT NOT NULL,
    PRIMARY KEY (finding_id, reader)
) WITHOUT ROWID;

CREATE TABLE answers (
    id INTEGER PRIMARY KEY,
    action_id INTEGER NOT NULL REFERENCES actions,
    subject TEXT NOT NULL,
    subject_id INTEGER NOT NULL,
    key TEXT NOT NULL,
    value TEXT NOT NULL
);
CREATE INDEX answers_by_subject ON answers (subject, subject_id);

-- A lesion is named by the id of its first finding. A match with no finding says why a visit does not show it.
CREATE TABLE matches (
    id INTEGER PRIMARY KEY,
    action_id INTEGER NOT NULL REFERENCES actions,
    lesion_id INTEGER NOT NULL,
    study_id INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    finding_id INTEGER REFERENCES findings ON DELETE CASCADE,
    presence TEXT NOT NULL,
    accepted INTEGER NOT NULL
);
CREATE INDEX matches_by_study ON matches (study_id);
CREATE INDEX matches_by_finding ON matches (finding_id);

CREATE TABLE lesion_numbers (
    patient_id INTEGER NOT NULL REFERENCES patients ON DELETE CASCADE,
    lesion_id INTEGER NOT NULL,
    number INTEGER NOT NULL,
    PRIMARY KEY (patient_id, lesion_id)
) WITHOUT ROWID;

CREATE TABLE reports (
    study_id INTEGER NOT NULL REFERENCES studies ON DELETE CASCADE,
    number INTEGER NOT NULL,
    action_id INTEGER NOT NULL UNIQUE REFERENCES actions,
    content TEXT NOT NULL,
    PRIMARY KEY (study_id, number)
);
CREATE TRIGGER reports_never_change BEFORE UPDATE ON reports BEGIN SELECT RAISE(ABORT, 'it is signed'); END;

-- Derived from the tables above, and rewritten in the same transaction as every change to a patient.
CREATE TABLE worklist (
    study_id INTEGER PRIMARY KEY REFERENCES studies ON DELETE CASCADE,
    patient_id INTEGER NOT NULL,
    name TEXT NOT NULL,
    external_id TEXT NOT NULL,
    date TEXT NOT NULL,
    description TEXT NOT NULL,
    task TEXT NOT NULL,
    reviewed INTEGER NOT NULL,
    signed INTEGER NOT NULL,
    findings INTEGER NOT NULL,
    movable INTEGER NOT NULL,
    sensitive_flag TEXT NOT NULL,
    specific_flag TEXT NOT NULL,
    category TEXT NOT NULL,
    severity INTEGER NOT NULL,
    note TEXT NOT NULL
);
