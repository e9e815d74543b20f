package txn

import "github.com/eosproc/eosproc/processor"

// dispatch gives the workers the jobs that may run now. One that must wait for a commit stays with its
// batch, and is cleared when that batch has committed.
func (s *session) dispatch(jobs []processor.Job) {
	for _, job := range jobs {
		switch awaits := s.processor.Awaits(job); {
		case awaits == processor.OpenBatch:
			s.jobs = append(s.jobs, job)
		case awaits == processor.FlushedBatch && s.flight != nil:
			s.flight.jobs = append(s.flight.jobs, job)
		default:
			s.cleared = append(s.cleared, job)
		}
	}
	s.workers.submit(s.cleared)
	s.cleared = s.cleared[:0]
}
