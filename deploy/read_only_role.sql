-- Run as a PostgreSQL administrator, in paci's database. Then, for each person:
--   CREATE ROLE alice LOGIN PASSWORD '...' IN ROLE paci_reader;
-- It leaves out patient_list and file_status, which can hold names.
CREATE ROLE paci_reader NOLOGIN;
GRANT SELECT ON
    exam_results, visit_results, visit_evidence, published_rules, eye_status, follow_up,
    worklist, eye_treatments, eye_lens_wear, flag_decisions, source_status,
    eye_diagnoses, exam_scores
TO paci_reader;
