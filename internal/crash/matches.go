package crash

// Matches reports whether a title names this crash.
func (r *Report) Matches(title string) bool {
	return title == r.Title
}
