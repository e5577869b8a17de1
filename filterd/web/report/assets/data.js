// What the scan wrote into the page.

const { summary, rows } = JSON.parse(document.getElementById("data").textContent);

function bandOf(points) {
  if (points >= summary.required) return "spam";
  return points >= summary.doubtful ? "doubtful" : "good";
}
