package llm

import "strings"

// dialect is what a client has learned of its server and model.
type dialect struct {
	// OpenAI's newer models refuse max_tokens, Ollama ignores max_completion_tokens, and OpenAI refuses both at once.
	wantsCompletionTokens bool
	answerTokens          int
	// grammarRefusals counts the requests in a row that were refused with a grammar, and served without.
	grammarRefusals, requests int
}

const (
	// A program is a few hundred tokens. A longer answer is a model repeating itself, unless it has been thinking.
	firstAnswerTokens, maxAnswerTokens, answerGrowth = 1024, 16384, 4
	// One grammar can be too much for a server that takes others. After this many, only a few requests have one.
	maxGrammarRefusals, grammarRetryEvery = 3, 20
)

func (d *dialect) request(model string, messages []message, grammar string) chatRequest {
	r := chatRequest{Model: model, Messages: messages, MaxTokens: d.answerTokens, Grammar: grammar}
	r.StructuredOutputs.Grammar = grammar
	if d.wantsCompletionTokens {
		r.MaxTokens = 0
		r.MaxCompletionTokens = d.answerTokens
	}
	return r
}

// takesGrammar is asked once for each question.
func (d *dialect) takesGrammar() bool {
	d.requests++
	return d.grammarRefusals < maxGrammarRefusals || d.requests%grammarRetryEvery == 0
}

// renameLimit reports whether a refusal has asked for the limit's other name.
func (d *dialect) renameLimit(refusal error) bool {
	if d.wantsCompletionTokens || !strings.Contains(refusal.Error(), "max_completion_tokens") {
		return false
	}
	d.wantsCompletionTokens = true
	return true
}

// makeRoomToThink reports whether an answer was cut off by its thinking, and the next may be longer.
func (d *dialect) makeRoomToThink(answer chatAnswer) bool {
	hasThought := answer.text() == "" || answer.thinking() != "" || answer.text() != answer.Choices[0].Message.Content
	if !answer.isCutOff() || !hasThought || d.answerTokens >= maxAnswerTokens {
		return false
	}
	d.answerTokens *= answerGrowth
	return true
}
