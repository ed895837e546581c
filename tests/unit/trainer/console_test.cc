#include "trainer/report/console.h"

#include <gtest/gtest.h>

namespace tender::trainer {
namespace {

const StepReport kHalfWay{50, 100, 1, 2, 0.25, 0.001, 1234.4, 3725};

TEST(Console, ALineSaysWhereTrainingIsAndWhatIsLeft) {
  EXPECT_EQ(FormatLine(kHalfWay), "epoch 1/2  step 50/100  loss 0.25  1234 samples/s  1:02:05 left");
}

TEST(Console, TheBarFillsWithTheStepsAndNeverWraps) {
  EXPECT_TRUE(FormatBar(kHalfWay, 80).starts_with("[####....] epoch 1/2"));
  for (int columns = 1; columns < 200; ++columns)
    EXPECT_LT(std::ssize(FormatBar(kHalfWay, columns)), columns);
}

}  // namespace
}  // namespace tender::trainer
