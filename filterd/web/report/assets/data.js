// What the scan wrote into the page.

const { summary, rows } = JSON.parse(document.getElementById("data").textContent);
const hasOtherFilter = sum(summary.agreement.flat()) > 0;

function bandOf(points) {
  if (points >= summary.required) return "spam";
  return points >= summary.doubtful ? "doubtful" : "good";
}
