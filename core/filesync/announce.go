package filesync

import (
	"context"
	"encoding/json"
	"fmt"

	"freshet/core/db"
	"freshet/core/outbox"
)

// Finished is the event of a job's end, whatever its status. A dry run has none.
const Finished = "sync.finished"

func (s *Service) announce(ctx context.Context, tx *db.Tx, j Job) error {
	if j.DryRun {
		return nil
	}
	id := fmt.Sprintf("sync-%s-%d", j.ID, j.round)
	body, err := json.Marshal(map[string]any{
		"event": Finished, "id": id, "syncID": j.ID, "type": j.Type(), "status": j.Status, "reason": j.Reason, "warning": j.Warning, "ended": j.Ended.UTC(),
		"source": j.Source, "path": j.Path, "destination": j.Destination, "destinationPath": j.DestinationPath,
		"filesTotal": j.Files.Total, "filesCopied": j.Files.Copied, "filesSkipped": j.Files.Skipped, "filesFailed": j.Files.Failed, "bytesCopied": j.Bytes.Copied,
	})
	if err != nil {
		return err
	}
	return s.cfg.Outbox.Announce(ctx, tx, outbox.Message{
		Event: Finished, Subject: j.ID, ID: id, Body: body, Attributes: map[string]string{"event": Finished, "status": string(j.Status)},
	})
}
