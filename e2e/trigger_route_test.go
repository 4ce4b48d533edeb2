package e2e

import (
	"net/http"
	"testing"

	"freshet/core/demo/standin"
)

const (
	deleteRoute = "/jobOperations/delete"
	someUUID    = "3f2b8c1e-5d47-4a90-b6e3-0c9a7d1f4e28"
)

func deletion(modelID string) object {
	return object{
		"modelId": modelID, "productId": "p7", "productVersion": 2,
		"productName": "town", "productType": "3DPhotoRealistic", "producerName": "survey",
	}
}

func TestBothGenerationsOfIngestionRenameTheFirstSegment(t *testing.T) {
	eachMode(t, func(t *testing.T, manager *standin.JobManager) {
		s := openSite(t, manager, nil)
		town := named("town/a.b3dm", "town/Data/1.b3dm").write(t, s.inbox)
		north := named("city/north/a.b3dm").write(t, s.inbox)
		named("city/south/a.b3dm", "city/north2/a.b3dm").write(t, s.inbox)

		old := ingestion("old", "town")
		old["modelName"] = old["pathToTileset"]
		delete(old, "pathToTileset")
		s.mustDeliver(s.ingestAt("/ingestion", old), town)
		job := s.ingest("new", "city/north")
		if s.mustDeliver(job, north); manager == nil && s.jobStatus(job).Percentage != 100 {
			t.Errorf("the job ended as %+v", s.jobStatus(job))
		}

		if r, err := send(t.Context(), http.MethodGet, s.url+"/jobStatus/"+someUUID, nil); err != nil || r.status != http.StatusNotFound {
			t.Errorf("an unknown job gives %d, %v", r.status, err)
		}
	})
}

func TestDeleteRemovesOneModel(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	named(someUUID+"/a.b3dm", someUUID+"/d/b.b3dm").write(t, s.synced)
	others := named(someUUID+"2/a.b3dm", "other/a.b3dm").write(t, s.synced)
	for _, bad := range []string{"", ".", "other"} {
		s.mustPost(http.StatusBadRequest, deleteRoute, deletion(bad))
	}
	reply := decode[map[string]string](t, s.mustPost(http.StatusCreated, deleteRoute, deletion(someUUID)))
	if reply["status"] != "In-Progress" {
		t.Errorf("the reply is %q", reply)
	}
	s.awaitJobStatus(ticket{jobID: reply["jobId"]}, "Completed")
	s.mustHold(others)
}

func TestDeleteGoesToTheJobManagerOnce(t *testing.T) {
	t.Parallel()
	s := openSite(t, standin.NewJobManager(), nil)
	files := named(someUUID+"/a.b3dm").write(t, s.synced)
	reply := decode[map[string]string](t, s.mustPost(http.StatusCreated, deleteRoute, deletion(someUUID)))
	mustBeJSON(t, "the job", s.managed(ticket{jobID: reply["jobId"]}).Body, object{
		"internalId": someUUID, "resourceId": "p7", "version": "2", "type": "Delete_3D", "domain": "3D", "status": "In-Progress",
		"percentage": 0, "productName": "town", "productType": "3DPhotoRealistic", "producerName": "survey",
		"parameters": object{"modelId": someUUID},
		"tasks":      []object{{"type": "deleteModel", "parameters": object{"modelId": someUUID, "blockDuplication": true}}},
	})
	if refusal := decode[object](t, s.mustPost(http.StatusBadRequest, deleteRoute, deletion(someUUID))); refusal["message"] != "Delete Job Validation Failed" {
		t.Errorf("the second request gives %v", refusal)
	}
	s.mustHold(files)
}

func TestStoreTriggerVariablesConfigureASync(t *testing.T) {
	t.Parallel()
	source, b := t.TempDir(), newBucket(t)
	tree{"m/a": "a", "m/b": "b", "m/tileset.json": emptyTileset}.write(t, source)
	s := &site{server: serve(t, newUpstream(t), "PROVIDER_FROM=nfs", "PV_SOURCE_PATH="+source, "INGESTION_TASK_BATCHES=2",
		"PROVIDER_TO=S3", "S3_DEST_END_POINT_URL="+b.Endpoint, "S3_DEST_BUCKET="+b.name, "S3_DEST_FORCE_PATH_STYLE=true",
		"S3_DEST_ACCESS_KEY_ID="+b.AccessKeyID, "S3_DEST_SECRET_ACCESS_KEY="+b.SecretAccessKey)}
	job := s.ingest("id", "m")
	s.awaitJobStatus(job, "Completed")
	want := tree{"id/a": "a", "id/b": "b", "id/tileset.json": emptyTileset}
	b.mustHold(want)
	mustCount(t, s.own(job), want.copied(2))
}

func TestOpenRoutesOpenOnlyStoreTriggers(t *testing.T) {
	t.Parallel()
	closed := newSite(t, "FRESHET_ADMIN_TOKEN=a-token-for-this-test")
	closed.mustPost(http.StatusUnauthorized, ingestionRoute, ingestion("id", "m"))
	closed.mustPost(http.StatusUnauthorized, deleteRoute, deletion(someUUID))
	get(t, closed.url+"/liveness")

	open := newSite(t, "FRESHET_ADMIN_TOKEN=a-token-for-this-test", "FRESHET_SYNC_OPEN_ROUTES=true")
	named("m/a").write(t, open.inbox)
	open.awaitJobStatus(open.ingest("id", "m"), "Completed")
	open.mustPost(http.StatusUnauthorized, "/api/syncs", object{"path": "m"})
}
