// Tests how a backend tracks its current statement, and which process titles it publishes for that statement.
// A "message" is a message of the client protocol, such as Query, Parse or Bind.
#include <gtest/gtest.h>

#include "random_session.h"

namespace fastpaths {
namespace {

constexpr uint64_t kNoQueryId = 0;

// ---- StatementState ----

// Hooks report query ids with identify(), which returns whether the statement's id has changed. After the
// first id of a message, all further ids belong to nested queries.
TEST(StatementState, AcceptsOnlyTheFirstQueryIdOfAMessage) {
  StatementState statement;
  EXPECT_FALSE(statement.identify(9)) << "no message has started";
  statement.start_message(/*query_id=*/1);
  EXPECT_TRUE(statement.identify(2));
  EXPECT_FALSE(statement.identify(3));
  statement.end_message();
  EXPECT_EQ(statement.query_id(), 2U);

  // An id of zero counts as the first id, but does not replace the id that the message started with.
  statement.start_message(/*query_id=*/4);
  EXPECT_FALSE(statement.identify(kNoQueryId));
  EXPECT_TRUE(statement.is_identified());
  EXPECT_EQ(statement.query_id(), 4U);
}

TEST(StatementState, ForgetsTheTextLocationAtTheEndOfTheMessage) {
  StatementState statement;
  statement.start_message(kNoQueryId);
  statement.set_location({"SELECT 1; SELECT 2", /*offset=*/10, /*length=*/8});
  statement.end_message();
  EXPECT_EQ(statement.location().query_string, nullptr);
}

TEST(StatementState, PlanningEndsWhenItsOwnSubtransactionAbortsButNotAnInnerOne) {
  constexpr uint32_t kPlannerSubtransaction = 5;
  constexpr uint32_t kInnerSubtransaction = 6;
  StatementState statement;
  statement.start_message(kNoQueryId);
  EXPECT_EQ(statement.phase(), kBeforePlanning);

  statement.start_executing();
  statement.enter_planner(kPlannerSubtransaction);
  statement.abort_subtransaction(kInnerSubtransaction);
  EXPECT_EQ(statement.phase(), kPlanning);
  statement.abort_subtransaction(kPlannerSubtransaction);
  EXPECT_EQ(statement.phase(), kExecuting);
}

TEST(StatementStateDeathTest, ExecutingBetweenMessagesFailsAnAssertion) {
  StatementState statement;
  EXPECT_DEATH(statement.start_executing(), "is_between_messages");
}

// ---- The titles of a client backend ----

// Each element is a title's activity, such as "SELECT" or "idle", and its query id.
using PublishedTitles = std::vector<std::pair<std::string, uint64_t>>;

constexpr uint64_t kQueryId = 7;
constexpr uint64_t kOtherQueryId = 8;

// The tests make the calls that our hooks would make. Every hook and lock request calls note_activity(),
// which notices that a message has started.
class StatementTitles : public testing::Test {
 protected:
  StatementTitles() {
    server = {};
    // A client backend starts to publish titles when the transaction of its login has ended.
    backend.on_transaction_end(/*aborted=*/false);
  }

  // Sets the server's variables as the arrival of a protocol message does.
  static void receive_message(const char* process_title) {
    server.clock += 10;
    server.statement_start = server.clock;
    server.state_start = server.clock;
    server.process_title.assign(process_title);
    server.has_query_string = true;
  }

  void finish_parse_analysis(uint64_t query_id, StatementKind kind = StatementKind::kOther) {
    const TextLocation location{"", /*offset=*/0, /*length=*/0};
    statements.on_top_level_query_analyzed(location, query_id, kind);
  }

  // Returns the titles that the backend has published in shared memory, oldest first.
  PublishedTitles titles() const {
    PublishedTitles result;
    for (const Title& title : test_backend.titles())
      result.emplace_back(title.activity.view(), title.query_id);
    return result;
  }

  SimulatedLockManager lock_manager{/*group_count=*/1};
  TestBackend test_backend{lock_manager, /*is_client=*/true};
  Backend<SimulatedServer>& backend = test_backend.backend();
  StatementTracker<SimulatedServer>& statements = backend.statements();
};

TEST_F(StatementTitles, EachMessageOfTheExtendedProtocolHasItsOwnTitle) {
  receive_message("PARSE");
  statements.note_activity();
  finish_parse_analysis(kQueryId);
  backend.on_parse_or_bind_complete(Activity::of("PARSE"));

  receive_message("BIND");
  backend.on_parse_or_bind_complete(Activity::of("BIND"));

  receive_message("SELECT");
  statements.on_executor_run(Activity::of("SELECT"), kQueryId);
  backend.end_message(MessageEnd::kStatementDone);
  backend.on_ready_for_query(TransactionStatus::kInTransaction);

  const PublishedTitles expected{
      {"PARSE", kQueryId}, {"BIND", kNoQueryId}, {"SELECT", kQueryId}, {"idle in transaction", kNoQueryId}};
  EXPECT_EQ(titles(), expected);
}

// With update_process_title off, the server's own title is out of date. Our title is then the placeholder
// "active" until the command tag is known.
TEST_F(StatementTitles, OnlyTheTopLevelQueryReplacesThePlaceholderTitle) {
  server.updates_process_title = false;
  receive_message(/*process_title=*/"stale");
  statements.note_activity();
  backend.on_executor_start({kOtherQueryId, /*is_top_level=*/false});
  EXPECT_EQ(titles(), (PublishedTitles{{"active", kNoQueryId}}));

  backend.on_executor_start({kQueryId, /*is_top_level=*/true});
  statements.on_executor_run(Activity::of("UPDATE"), kQueryId);
  EXPECT_EQ(titles(), (PublishedTitles{{"UPDATE", kQueryId}}));
}

TEST_F(StatementTitles, PrepareGetsTheQueryIdOfThePreparedStatement) {
  constexpr uint64_t kIdOfPrepare = 1;
  constexpr uint64_t kIdOfPreparedStatement = 2;
  receive_message("PREPARE");
  statements.note_activity();
  finish_parse_analysis(kIdOfPrepare, StatementKind::kPrepare);
  backend.on_utility(Activity::of("PREPARE"), kIdOfPrepare, StatementKind::kPrepare);
  finish_parse_analysis(kIdOfPreparedStatement);
  EXPECT_EQ(titles(), (PublishedTitles{{"PREPARE", kIdOfPreparedStatement}}));
}

TEST_F(StatementTitles, CommitInAProcedureChangesTheTransactionStartButNotTheTitle) {
  constexpr Timestamp kSecondTransactionStart = 99;
  receive_message("CALL");
  backend.on_utility(Activity::of("CALL"), kQueryId, StatementKind::kOther);
  backend.on_transaction_end(/*aborted=*/false);
  server.transaction_start = kSecondTransactionStart;
  statements.note_activity();

  EXPECT_EQ(titles(), (PublishedTitles{{"CALL", kQueryId}}));
  EXPECT_EQ(backend.own().entry().transaction_start.get(), kSecondTransactionStart);
}

// Turning titles off publishes an empty title. A query id that arrives later must not be put into that title.
TEST_F(StatementTitles, TheEmptyTitleFromTurningTitlesOffGetsNoQueryId) {
  receive_message("SELECT");
  statements.note_activity();
  statements.set_title_tracking(false);
  statements.set_title_tracking(true);
  finish_parse_analysis(kQueryId);
  EXPECT_EQ(titles(), (PublishedTitles{{"SELECT", kNoQueryId}, {"", kNoQueryId}}));
}

// A query id is withheld if a password could be guessed from it. The backend remembers only the last id that
// it has withheld, and this Bind is for an earlier statement.
TEST_F(StatementTitles, BindWithholdsTheQueryIdOfAnEarlierStatementWithAPassword) {
  statements.withhold_query_id(kQueryId);
  statements.withhold_query_id(kOtherQueryId);

  receive_message("BIND");
  server.query_id = kQueryId;
  server.query_string_has_password = true;
  backend.on_parse_or_bind_complete(Activity::of("BIND"));
  EXPECT_EQ(titles(), (PublishedTitles{{"BIND", kNoQueryId}}));
}

// ---- Random sessions ----

void assert_no_statement_is_in_progress(Backend<SimulatedServer>& backend) {
  const StatementState& statement = backend.statement();
  ASSERT_TRUE(statement.is_between_messages());
  ASSERT_TRUE(statement.awaits_first_activity());
  ASSERT_EQ(statement.planner_depth(), 0);
  ASSERT_EQ(statement.query_id(), kNoQueryId);
  ASSERT_EQ(statement.location().query_string, nullptr);

  const LockTracker<SimulatedServer>& tracker = backend.locks();
  ASSERT_TRUE(tracker.overflows().is_drained());
  ASSERT_FALSE(tracker.requests().has_pending_request());
  ASSERT_EQ(tracker.statement_locks().requests, 0U);
  ASSERT_FALSE(tracker.statement_locks().was_partly_reported);  // this is set after a Parse or Bind
}

bool is_in_time_order(const std::vector<Title>& titles) {
  return std::is_sorted(titles.begin(), titles.end(),
                        [](const Title& a, const Title& b) { return a.since < b.since; });
}

TEST(StatementsInRandomSessions, LeaveNoStateBehindWhenTheyEnd) {
  for (uint32_t seed = 1; seed <= 30; ++seed) {
    SCOPED_TRACE(seed);
    RandomSession session(seed);
    for (int i = 0; i < 200; ++i) {
      session.run_until_ready_for_query();
      // In a background worker, the statement lasts until the transaction ends.
      if (!session.is_client && SimulatedServer::is_in_transaction()) continue;

      ASSERT_NO_FATAL_FAILURE(assert_no_statement_is_in_progress(session.backend));
      ASSERT_EQ(session.backend.own().entry().transaction_start.get(), server.transaction_start);

      const std::vector<Title> titles = session.test_backend.titles();
      const bool has_titles = !titles.empty();
      ASSERT_EQ(has_titles, session.is_client);
      ASSERT_TRUE(is_in_time_order(titles));
    }
  }
}

}  // namespace
}  // namespace fastpaths
