package syncjob

import (
	"math"
	"testing"
	"time"
)

func TestProgressGoesByFilesAndBytes(t *testing.T) {
	var small, large Job
	small.Batches.Total, small.Batches.Done = 11, 4
	small.Files.Total, small.Files.Copied, small.Bytes.Total, small.Bytes.Copied = 1001, 994, 1001_000, 994_000
	large.Batches.Total, large.Files.Total, large.Bytes.Total, large.Bytes.UnderWay = 1, 6, 6e9, 3.01e9
	if got := [...]int{small.Progress(), small.Percentage(), large.Progress(), large.Percentage()}; got != [...]int{99, 36, 50, 0} {
		t.Errorf("got %v", got)
	}
}

func TestAPauseSlowsNeitherTheSpeedNorTheTimeLeft(t *testing.T) {
	j := Job{Status: InProgress, StoredStage: Copying}
	j.Batches.Total, j.Bytes.Total = 1, 100e6
	now := time.Now().Add(-time.Hour - 10*ReportInterval)
	for i := range 10 {
		if i == 5 {
			if _, known := j.TimeLeft(); known {
				t.Error("a job that stands still has a time left")
			}
			now = now.Add(time.Hour)
		}
		step := Step{Since: now, Bytes: 1e6, Moved: 1e6}
		now = now.Add(ReportInterval)
		j.Pace = j.Pace.Add(step, now).Add(step, now) // two workers
		j.Bytes.UnderWay += 2e6
	}
	j.Pace.At = time.Now()
	_, speed := j.Speed()
	if left, known := j.TimeLeft(); math.Round(speed) != 4e6 || !known || left.Round(time.Millisecond) != 20*time.Second {
		t.Errorf("%v bytes a second, and %v left", speed, left)
	}
}
