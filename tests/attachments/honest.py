"""Ordinary documents written for the tests, each with the subject and note that it comes under."""

HONEST = {
    "invoice": (
        "Invoice for March",
        "Hi Bob,\n\nHere is the invoice for the kitchen work we finished last week.\n\nAnn",
        "Lee Joinery Ltd\n14 Mill Lane, Leeds LS6 2AB\nINVOICE\nInvoice number: 2026-0142\n"
        "Date: 31 March 2026\nDue date: 30 April 2026\nBill to: Bob Marsh, 3 Elm Road, York\n"
        "Description Qty Unit price Amount\nOak worktop, fitted 1 840.00 840.00\n"
        "Cabinet doors 6 55.00 330.00\nSubtotal 1,170.00\nVAT 20% 234.00\nTotal due £1,404.00\n"
        "Please pay by bank transfer within 30 days. Sort code 20-11-45, account number 40218876.\n"
        "Thank you for your business.",
    ),
    "invoice with a link": (
        "Hosting, April",
        "Bob, April's invoice is attached. Same as last month.\n\nAnn",
        "Invoice\nInvoice number 8F2A-0017\nDate of issue April 1, 2026\nDate due April 15, 2026\n"
        "Bill to Marsh Design\n$49.00 USD due April 15, 2026\n"
        "Pay online https://invoice.stripe.com/i/acct_1/live_8F2A\n"
        "Description Qty Unit price Amount\nManaged hosting 1 $49.00 $49.00\n"
        "Subtotal $49.00\nTotal $49.00\nAmount due $49.00 USD",
    ),
    "German invoice": (
        "Rechnung",
        "Hallo Bob,\n\nanbei wie besprochen die Rechnung.\n\nViele Grüße\nAnn",
        "Rechnung Nr. 2026-311\nSehr geehrter Herr Marsh,\nvielen Dank für Ihren Auftrag. Wir "
        "berechnen Ihnen folgende Leistungen:\nWartung der Heizungsanlage 180,00 EUR\n"
        "zzgl. 19% MwSt. 34,20 EUR\nGesamtbetrag 214,20 EUR\nBitte überweisen Sie den Betrag "
        "innerhalb von 14 Tagen auf unser Konto.\nMit freundlichen Grüßen",
    ),
    "remittance advice": (
        "Payment run",
        "Hi Bob, we paid both of these this morning.\n\nAnn",
        "Remittance advice\nPayee: Marsh Design\nPayment date: 12 May 2026\nThe following invoices "
        "have been paid by BACS to your account ending 8876.\nINV-204 1,200.00\nINV-209 480.00\n"
        "Total paid 1,680.00\nPlease allow three working days for the funds to clear.",
    ),
    "contract": (
        "Agreement",
        "Bob,\n\nThis is the version with the changes we discussed on Monday.\n\nAnn",
        "CONSULTING AGREEMENT\nThis Agreement is made on 2 February 2026 between Lee Joinery Ltd "
        "(the Client) and Robert Marsh (the Consultant).\n1. Services. The Consultant shall provide"
        " the services described in Schedule A.\n2. Fees. The Client shall pay $4,000 per month "
        "within thirty days of receipt of an invoice.\n3. Confidentiality. Each party shall keep "
        "confidential all information received from the other.\n4. Termination. Either party may "
        "terminate this Agreement by giving one month's written notice.\n5. Governing law. This "
        "Agreement is governed by the laws of England and Wales.",
    ),
    "CV": (
        "Workshop manager",
        "Hi Bob,\n\nGood to meet you on Tuesday. Here is the CV you asked for.\n\nAnn",
        "Ann Lee\nLeeds, UK | ann@example.org | https://www.linkedin.com/in/annlee\nProfile\n"
        "Experienced production manager with ten years in furniture manufacturing.\nExperience\n"
        "2019-2026 Workshop manager, Holt & Sons. Led a team of twelve and cut waste by 18%.\n"
        "2015-2019 Cabinet maker, Arden Interiors\nEducation\nBSc Product Design, University of "
        "Leeds\nSkills\nCAD, scheduling, budgeting, health and safety\nReferences on request",
    ),
    "meeting": (
        "Weekly sync",
        "Moving this to Thursday.",
        "Microsoft Teams meeting\nJoin on your computer, mobile app or room device\n"
        "Click here to join the meeting https://teams.microsoft.com/l/meetup-join/19%3ameeting\n"
        "Meeting ID: 284 119 302 55\nPasscode: Xk3vQ9\nDownload Teams | Join on the web\n"
        "Learn More | Meeting options",
    ),
    "ticket": (
        "Train on Friday",
        "Here's your ticket, see you at the station.",
        "Your e-ticket\nBooking reference KX72PQ\nLeeds to London Kings Cross\nFriday 8 May 2026, "
        "departs 08:15, coach C seat 41\nAdvance single, adult, £42.50\nThis ticket is valid only "
        "on the booked train. Please show it with your railcard when asked. No refunds.",
    ),
    "patch": (
        "Fix for the leak",
        "This fixes it for me, could you try it?",
        "diff --git a/pool.c b/pool.c\n--- a/pool.c\n+++ b/pool.c\n@@ -41,6 +41,8 @@\n"
        " if (!buffer)\n+    /* release the lock before we return to the caller */\n"
        "+    unlock(pool);\n     return -ENOMEM;",
    ),
    "log": (
        "Login trouble",
        "This is what the server logs when I try.",
        "May 4 09:12:01 mx sshd[811]: Failed password for ann from 192.0.2.7 port 50122\n"
        "May 4 09:12:04 mx sshd[811]: pam_unix(sshd:account): account ann has expired\n"
        "May 4 09:12:04 mx sshd[811]: Connection closed by authenticating user ann",
    ),
}
