package standin

import (
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"github.com/google/uuid"
)

// Task is a task of a JobManager's job.
type Task struct {
	ID          string          `json:"id"`
	JobID       string          `json:"jobId"`
	Type        string          `json:"type"`
	Description string          `json:"description"`
	Parameters  json.RawMessage `json:"parameters,omitempty"`
	Status      string          `json:"status"`
	Percentage  int             `json:"percentage"`
	Reason      string          `json:"reason"`
	Attempts    int             `json:"attempts"`
	Resettable  bool            `json:"resettable"`
	Created     time.Time       `json:"created"`
	Updated     time.Time       `json:"updated"`

	Body json.RawMessage `json:"-"` // the request that made it
}

// Paths returns the paths of a copying task, and none for any other.
func (t Task) Paths() []string {
	var parameters struct{ Paths []string }
	if json.Unmarshal(t.Parameters, &parameters) != nil {
		return nil
	}
	return parameters.Paths
}

func (j *Job) readTasks(bodies []json.RawMessage) ([]Task, error) {
	tasks, now := make([]Task, len(bodies)), time.Now().UTC()
	for i, body := range bodies {
		tasks[i] = Task{ID: uuid.NewString(), JobID: j.ID, Status: "Pending", Resettable: true, Created: now, Updated: now, Body: body}
		if err := newTask.read(body, &tasks[i]); err != nil {
			return nil, err
		}
	}
	return tasks, nil
}

func createTask(job *Job, _ *http.Request, body []byte) answer {
	tasks, err := job.readTasks([]json.RawMessage{body})
	if err != nil {
		return badBody(err)
	}
	job.Tasks = append(job.Tasks, tasks...)
	return answer{http.StatusCreated, map[string]any{"id": tasks[0].ID}}
}

// listTasks gives the newest first, since a client may rely on no order.
func listTasks(job *Job, r *http.Request, _ []byte) answer {
	tasks, bare := []Task{}, r.URL.Query().Get("shouldExcludeParameters") == "true"
	if job == nil {
		return answer{http.StatusOK, tasks}
	}
	for _, task := range slices.Backward(job.Tasks) {
		if bare {
			task.Parameters = nil
		}
		tasks = append(tasks, task)
	}
	return answer{http.StatusOK, tasks}
}

func updateTask(job *Job, r *http.Request, body []byte) answer {
	i := slices.IndexFunc(job.Tasks, func(task Task) bool { return task.ID == r.PathValue("taskId") })
	if i < 0 {
		return refusal(http.StatusNotFound, "no such task")
	}
	changed := job.Tasks[i]
	changed.Parameters, changed.Updated = slices.Clone(changed.Parameters), time.Now().UTC() // decoding writes over it
	if err := taskChange.read(body, &changed); err != nil {
		return badBody(err)
	}
	job.Tasks[i] = changed
	return success("TASK_UPDATED")
}

func deleteTask(job *Job, r *http.Request, _ []byte) answer {
	i := slices.IndexFunc(job.Tasks, func(task Task) bool { return task.ID == r.PathValue("taskId") })
	if i < 0 {
		return refusal(http.StatusNotFound, "no such task")
	}
	job.Tasks = slices.Delete(job.Tasks, i, i+1)
	return success("TASK_DELETED")
}
