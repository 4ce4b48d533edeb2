// Package e2e tests and measures the built binary from outside, as its users
// meet it, with osmium as the judge of what a file must hold.
//
// Geofabrik and the planet feed are played by a server on loopback. Its data is
// a world: a folder made by osmworld.py out of real edit history. The tests
// build a small one. The benchmarks build larger ones, as docs/performance.md
// describes; they need Linux, and report speed without asserting it.
//
// Syncs run between folders, MinIO and a stand-in Job Manager. Their benchmarks
// need no world; FRESHET_BENCH_FILES sets the size of the model, by default 100,000.
//
// The ledger follows stand-in catalysts and publishes to moto or a strict stand-in.
// FRESHET_TEST_SEEDS sets the number of runs with kills and outages, by default 4.
// Its benchmarks need no world, but npm and Node 24 for the peer;
// FRESHET_BENCH_ENTITIES sets the size of the backlog, by default 20,000.
//
// Three nodes share a Postgres of their own; FRESHET_TEST_STRIKES sets how often one is
// harmed, by default 3. FRESHET_BENCH_SOAK sets the length of the soak, by default 20m.
//
// Pages are driven in Chromium. With FRESHET_TEST_SCREENSHOTS set to a folder, each
// is saved there wide and narrow, light and dark.
package e2e
